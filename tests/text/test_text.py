import pytest

from sea.text.encoding import decode, printable


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_another_encoding_is_read_with_a_warning(encoding):
    decoded = decode("name: café “ok”\r\n".encode(encoding))

    assert decoded.text == "name: café “ok”\n"
    assert "not UTF-8" in decoded.warning


def test_a_byte_order_mark_is_dropped_quietly():
    decoded = decode("---".encode("utf-8-sig"))

    assert (decoded.text, decoded.warning) == ("---", None)


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("shift_jis", "請求書を作成して送る"),
        ("gbk", "生成并发送发票"),
        ("cp949", "청구서를 만들어 보냅니다"),
        ("cp1251", "Создать и отправить счёт"),
        ("cp1250", "Utwórz i wyślij fakturę"),
    ],
)
def test_the_code_page_of_another_language_is_recognised(encoding, words):
    text = f"---\nname: invoices\ndescription: {words}\n---\n"
    assert decode(text.encode(encoding)).text == text


def test_a_windows_byte_far_into_a_file_counts():
    text = "Plain words.\n" * 20_000 + "The user’s café."
    assert decode(text.encode("cp1252")).text == text


def test_a_zero_or_a_replacement_mark_in_utf_8_is_no_other_encoding():
    assert decode("name\0 \ufffd é".encode()).warning is None


def test_terminal_controls_are_spelled_out():
    assert printable("a\x1b[2J\x9b\u202e\r\nb") == "a\\x1b[2J\\x9b\\u202e\\r\nb"


@pytest.mark.parametrize("text", ["“CAFÉ” menu", "«\xa0café\xa0»", "„Fuß“ und Käse"])
def test_windows_text_is_not_taken_for_utf_8_where_it_could_pass(text):
    assert decode(text.encode("cp1252")).text == text
