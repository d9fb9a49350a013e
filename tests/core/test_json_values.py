import json

from hypothesis import given
from hypothesis import strategies as st

from handrail.core.json_values import has_more_values

TEXTS = st.text('a,[{"\\', max_size=6)
VALUES = st.recursive(
    TEXTS | st.integers(),
    lambda inner: st.lists(inner, min_size=1) | st.dictionaries(TEXTS, inner, min_size=1),
    max_leaves=12,
)


def values_in(value):
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return sum(1 + values_in(each) for each in inner)


@given(VALUES)
def test_the_count_is_exact_whatever_the_strings_hold(value):
    text, held = json.dumps(value), values_in(value)
    assert not has_more_values(text, held)
    assert held == 0 or has_more_values(text, held - 1)
