"""The models. Each maps (images [B, C, S, S], questions [B, 3]) to logits [B, 2] of no and yes."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from torch import nn

from sqoop.store.model_import import import_class
from sqoop.study.fields import refuse
from sqoop.study.runs import ModelSettings


def build_model(
    name: str, *, words: int = 40, image_size: int = 64, channels: int = 3, **options: Any
) -> nn.Module:
    """A built-in model, freshly initialised, at the paper's size unless told otherwise."""
    return instantiate(ModelSettings.of(name, options), words, image_size, channels)


def instantiate(
    settings: ModelSettings, words: int, image_size: int, channels: int = 3
) -> nn.Module:
    settings.check(image_size)
    options, cls = settings.arguments(channels), _load_class(settings)
    options = {key: _located(value, settings.folder) for key, value in options.items()}
    try:
        model = cls(words=words, image_size=image_size, **options)
    except TypeError as error:
        if not settings.own_class:
            raise
        takes = (
            "the keys that you added to its section, and pass all others on as `**options`"
            if settings.like
            else "`words`, `image_size`, the study's other keys and, to be given objects, "
            "`channels`"
        )
        refuse(
            f"models.{settings.name}",
            f"cannot build {settings.target}: {error}. Its constructor must take {takes}.",
        )
    if settings.like and settings.own_class:
        vars(model)["built_in_class"] = _built_in_class(settings)  # for `sqoop.fast.accelerate`
    return model


def _located(value: Any, folder: str) -> Any:
    """An option's value, with the whole path in place of the name of a file in `folder`.

    A run's name holds the text as it was typed, so that it is the same wherever the study lies.
    """
    if isinstance(value, tuple):
        return tuple(_located(entry, folder) for entry in value)
    if folder and isinstance(value, str) and ("." in value or "/" in value):
        with suppress(OSError):  # The text may be too long for a name.
            return str(file) if (file := Path(folder, value)).is_file() else value
    return value


def _built_in_class(settings: ModelSettings) -> type[nn.Module]:
    return import_class(ModelSettings.of(settings.built_in))


def _load_class(settings: ModelSettings) -> type[nn.Module]:
    cls, path = import_class(settings), f"models.{settings.name}.class"
    if not (isinstance(cls, type) and issubclass(cls, nn.Module)):
        refuse(path, f"{settings.target} is not a torch.nn.Module class.")
    if settings.like and not issubclass(cls, parent := _built_in_class(settings)):
        refuse(
            path,
            f"a model that is like {settings.like} must be a subclass of {parent.__module__}."
            f"{parent.__name__}, and {settings.target} is not. Make it one, or remove `like`.",
        )
    return cls
