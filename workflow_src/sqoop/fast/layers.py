"""Single layers on the CPU's kernels. A user's own model gains from these too."""

from torch import Tensor, nn

from sqoop.fast.native.calls import channels_first, channels_last, covers
from sqoop.fast.native.conv import convolve
from sqoop.fast.native.linear import linear
from sqoop.fast.native.norm import normalise
from sqoop.fast.parts import is_norm, keeps_size
from sqoop.models.layers import BatchNorm


class WinogradConv(nn.Conv2d):
    @staticmethod
    def suits(conv: nn.Conv2d) -> bool:
        return keeps_size(conv, 3)

    def forward(self, input: Tensor) -> Tensor:
        fits = input.ndim == 4 and input.shape[1] == self.in_channels and input.numel()
        if not (fits and covers(self.weight, self.in_channels, self.out_channels)):
            return super().forward(input)
        return channels_first(convolve(channels_last(input, self.weight.dtype), self))


class NativeBatchNorm(BatchNorm):
    suits = staticmethod(is_norm)

    def forward(self, input: Tensor) -> Tensor:
        assert self.running_mean is not None
        if not covers(self.running_mean, self.num_features):
            return super().forward(input)
        return channels_first(normalise(channels_last(input, self.running_mean.dtype), self))


class NativeLinear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)
