"""Text as people save it: decoding, front matter, sections, safe writes."""
