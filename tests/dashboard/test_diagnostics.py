"""The findings and the map follow edits while the dashboard runs."""

import shutil

from tests.helpers import eventually


def test_findings_and_competing_pairs_follow_an_edit(write_skill, home, cli, serve):
    write_skill("pdf-fill", "Fill in the fields of PDF forms.", "See [it](gone.md).")
    write_skill("pdf-forms", "Fill in PDF forms and their fields.")
    write_skill("bake", "Bake a loaf of sourdough bread.", "See [it](lost.md).")
    web = serve(settled=True)

    def pairs():
        return web.get("map").text.partition('id="pairs"')[2].partition("</details>")[0]

    def broken_links():
        findings = web.get("findings").text
        return {name for name in ("gone.md", "lost.md", "new.md") if name in findings}

    assert "pdf-forms" in pairs() and broken_links() == {"gone.md", "lost.md"}

    shutil.rmtree(home.skills / "pdf-forms")
    write_skill("pdf-fill", "Fill in the fields of PDF forms.", "No link now.")
    write_skill("loaf", "Bake a loaf of bread with sourdough.", "See [it](new.md).")
    cli("index")

    eventually(lambda: broken_links() == {"lost.md", "new.md"})
    eventually(lambda: ">loaf<" in pairs() and "pdf" not in pairs())
