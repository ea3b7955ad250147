"""A model of one's own: the question gates the channels of a convolutional network."""

from torch import Tensor, nn

from sqoop.models.layers import PoolingClassifier, Stem, with_coords


class GatedCnn(nn.Module):
    def __init__(self, words: int, image_size: int, width: int = 64, channels: int = 3) -> None:
        super().__init__()
        self.stem = Stem(width, inputs=channels)
        self.embedding = nn.Embedding(words, width)
        self.gates = nn.Linear(3 * width, width)
        self.classifier = PoolingClassifier(width + 2)

    def forward(self, images: Tensor, questions: Tensor) -> Tensor:
        gates = self.gates(self.embedding(questions).flatten(1)).sigmoid()
        return self.classifier(with_coords(self.stem(images) * gates[:, :, None, None]))
