"""The fast form of a user's subclass of a built-in model."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from torch import nn

# A subclass may override these methods, because no fast form calls them.
_FREE_TO_OVERRIDE = {"forward", "train", "word_attention", "p_tree", "structure_parameters"}


def beneath_subclass(
    model: nn.Module, swaps: Mapping[type[nn.Module], type[nn.Module]]
) -> type[nn.Module] | None:
    """A class in which the user's methods call the fast forms of the built-in's.

    None unless the model is `like` a built-in one, and overrides no inner method such as `wire`.
    A fast form skips or merges calls, which such an override or a new layer could notice.
    """
    own: Any = type(model)
    built_in = vars(model).get("built_in_class")
    faster: Any = swaps.get(built_in) if built_in else None
    if not (built_in and faster) or any(issubclass(own, fast) for fast in swaps.values()):
        return None
    added = {name for cls in own.__mro__ if cls not in built_in.__mro__ for name in vars(cls)}
    overrides = {name for name in added if not name.startswith("__") and hasattr(faster, name)}
    parts = list(model.modules())[1:]
    is_known = all(type(part).__module__.startswith(("sqoop.", "torch.")) for part in parts)
    return None if overrides - _FREE_TO_OVERRIDE or not is_known else _both(own, faster)


@cache
def _both(own: Any, faster: Any) -> type[nn.Module]:
    return type(own.__name__, (own, faster), {"__module__": own.__module__})
