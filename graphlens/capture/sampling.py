"""When the next routine sample is due."""

SAMPLE_PERIOD = 100
"""In rounds. A round goes from one update to the next, so it has several iterations if gradients are accumulated."""
LONGEST_PERIOD = 250
"""For rounds of one iteration, in a run that has long been steady or whose iterations are large."""
MOST_HASTE = 4
"""Early in a run of small iterations, the period is counted in iterations, but shrinks by no more than this factor."""
BESIDE_A_ROUND_NUMBER = (0, 1, -1)
ROAMING_RANGE = 25


class Sampling:
    def __init__(self) -> None:
        self.turn = 0
        """The samples so far."""

    def next_after(self, iteration: int, one_round: int, is_small: bool) -> int:
        """For a window that closes at `iteration`."""
        rounds = LONGEST_PERIOD if one_round == 1 else SAMPLE_PERIOD
        if is_small:
            rounds = min(max(iteration // one_round // 10, SAMPLE_PERIOD // min(one_round, MOST_HASTE)), rounds)
        if one_round > 1:  # whole rounds, so that it opens just before an update; and odd and even ones in turn
            return iteration + (rounds - rounds % 2) * one_round
        return round(iteration + rounds, -2) + self._offset()

    def _offset(self) -> int:
        """Programs do their rare work at round numbers, counted from 0 or from 1. Every fourth sample roams."""
        cycle, place = divmod(self.turn, len(BESIDE_A_ROUND_NUMBER) + 1)
        return (*BESIDE_A_ROUND_NUMBER, -(2 + cycle % ROAMING_RANGE))[place]
