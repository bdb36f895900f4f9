from hypothesis import given
from hypothesis import strategies as st

from graphlens.analysis.process import union
from graphlens.analysis.timeline import Timeline

TIMES = st.integers(0, 60)


@given(st.lists(TIMES, max_size=70), st.lists(st.tuples(TIMES, TIMES), min_size=1))
def test_every_span_has_the_updates_that_lie_in_it(times, spans):
    timeline, updates = Timeline(), [(at, 1 << leaf) for leaf, at in enumerate(sorted(times))]
    for at, leaves in updates:
        timeline.add(at, leaves)
    for after, until in spans:
        assert timeline.updated(after, until) == union(leaves for at, leaves in updates if after < at <= until)
