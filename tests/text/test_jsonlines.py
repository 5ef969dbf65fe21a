from io import BytesIO

import pytest

from sea.text.jsonlines import MAX_LINE_BYTES, read_json_lines


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_a_line_over_the_limit_costs_no_other_in_any_encoding(encoding):
    text = '{"a": "é上"}\r\n\r\n' + "x" * (2 * MAX_LINE_BYTES) + '\r\n{"b": 2}'

    first, long, last = read_json_lines(BytesIO(text.encode(encoding)))

    assert (first.number, first.fields) == (1, {"a": "é上"})
    assert (long.number, long.error) == (3, "is over the limit of 8 MiB")
    assert (last.number, last.fields) == (4, {"b": 2})
