"""What the makers' installed SDKs say of their APIs. They are slow to import, so that waits until it is needed."""

from functools import cache
from typing import get_args


def literals(annotation):
    return {annotation} if isinstance(annotation, str) else set().union(*map(literals, get_args(annotation)))


@cache
def live_models():
    """Anthropic's SDK drops a model when it is retired, and warns of it before that. OpenAI's only lists them."""
    from anthropic._data.deprecated_models import DEPRECATED_MODELS
    from anthropic.types import Model
    from openai.types.shared import ResponsesModel

    return (literals(Model) - DEPRECATED_MODELS.keys()) | literals(ResponsesModel)
