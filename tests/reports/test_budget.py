"""Texts share the page's room."""

from hypothesis import given
from hypothesis import strategies as st

from mutationlab.reports.html.data import CUT, TextTable, showable, weight

TEXTS = st.lists(st.text('a<"\n\x1b\u20ac\U0001f600', min_size=30, max_size=200), unique=True)


@given(TEXTS, st.integers(40, 2000))
def test_texts_stay_within_their_room_and_say_when_they_are_cut(texts, room_of_each):
    table, room = TextTable(), room_of_each * (len(texts) + 1)
    numbers = [table.add(text, share=1 + 3 * (n % 2)) for n, text in enumerate(texts)]
    fitted = table.fitted(room)
    assert sum(map(weight, fitted)) <= room
    has_room = sum(weight(showable(text)) for text in ("", *texts)) <= room
    for number, text in zip(numbers, texts, strict=True):
        if fitted[number] != showable(text):
            assert not has_room
            assert fitted[number].endswith(CUT)
            assert showable(text).startswith(fitted[number].removesuffix(CUT))
