"""A wide one-way encoder on a CPU, computing each distinct beginning of a question once.

The state after t words depends on those words alone, and a batch has few different first words.
"""

from typing import Any

import torch
from torch import Tensor, nn

from sqoop.fast.native.linear import linear
from sqoop.models.encoder import Encoder, Recurrence

NARROWEST = 256  # in a narrower encoder, finding the beginnings costs more than it saves


class PrefixEncoder(Encoder):
    @staticmethod
    def suits(encoder: Encoder) -> bool:
        layers: list[Any] = [encoder.embedding, *encoder.directions]
        is_one_way = list(map(type, layers)) == [nn.Embedding, Recurrence]
        return is_one_way and layers[1].weight_hh.shape[1] >= NARROWEST

    def forward(self, questions: Tensor) -> tuple[Tensor, Tensor]:
        cell: Any = self.directions[0]
        vocabulary, spelt = questions.unique(return_inverse=True)
        of_words = linear(self.embedding(vocabulary), cell.weight_ih, cell.bias_ih)
        # These have a row for each distinct beginning, and `ids` gives each question's row.
        recalled, carried = cell.bias_hh[None], of_words.new_zeros(1, 1)
        ids, states = torch.zeros_like(spelt[:, 0]), []
        for at, words in enumerate(spelt.unbind(1), 1):
            keys, ids = (ids * len(vocabulary) + words).unique(return_inverse=True)
            before, last = keys // len(vocabulary), keys % len(vocabulary)
            given = of_words.index_select(0, last)
            earlier = recalled.index_select(0, before), carried.index_select(0, before)
            state, carried = (_lstm if cell.lstm else _gru)(given, *earlier)
            states.append(state.index_select(0, ids))
            if at < spelt.shape[1]:
                recalled = linear(state, cell.weight_hh, cell.bias_hh)
        return torch.stack(states, 1), states[-1]


def _lstm(given: Tensor, recalled: Tensor, carried: Tensor) -> tuple[Tensor, Tensor]:
    """The hidden state and the cell."""
    write, forget, new, show = (given + recalled).chunk(4, -1)
    carried = forget.sigmoid() * carried + write.sigmoid() * new.tanh()
    return show.sigmoid() * carried.tanh(), carried


def _gru(given: Tensor, recalled: Tensor, carried: Tensor) -> tuple[Tensor, Tensor]:
    """The hidden state twice, since it is also what a GRU carries on."""
    ours, theirs = given.chunk(3, -1), recalled.chunk(3, -1)
    reset, keep = (ours[0] + theirs[0]).sigmoid(), (ours[1] + theirs[1]).sigmoid()
    state = (1 - keep) * (ours[2] + reset * theirs[2]).tanh() + keep * carried
    return state, state
