"""MAC's cells, with what they share computed once."""

from torch import Tensor, cat
from torch.nn.functional import linear

from sqoop.models.mac import Mac


class FactoredMac(Mac):
    def reason(self, knowledge: Tensor, controls: Tensor) -> Tensor:
        k = self.read_knowledge(knowledge)
        of_product, of_k = self.read_join.weight.chunk(2, 1)
        shared = linear(k, of_k, self.read_join.bias)  # the half of I that no cell changes
        memory = self.first_memory.expand(len(k), -1)
        for control in controls.unbind(1):
            # W (m . k) = (W . m) k: scaling the matrix is cheaper than scaling every grid cell.
            matrices = self.read_memory(memory)[:, :, None] * of_product.T
            joined = (k @ matrices + shared).relu()
            # I is never negative, so ReLU(I . c) = I . ReLU(c), and c joins the scoring vector.
            scoring = control.relu() * self.read_score.weight
            weights = ((joined * scoring[:, None]).sum(-1) + self.read_score.bias).softmax(1)
            read = (weights[..., None] * knowledge).sum(1)
            memory = self.write(cat([read, memory], 1))
        return memory
