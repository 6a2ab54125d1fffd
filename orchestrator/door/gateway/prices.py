"""What tokens cost: by the user's prices, and otherwise by the maintained list's."""

import time
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from orchestrator.agents.provider import Provider
from orchestrator.config.schema import Api, Price
from orchestrator.door.gateway.call import Cache
from orchestrator.door.gateway.meter import Usage

_EXAMPLE = "{input: 2, output: 10, cache_read: 0.2, cache_write: 2.5, cache_write_1h: 4}"
_STEP = 10_000  # tokens. Long prompts cost more for each token, so rates are looked up for the next step above


class Prices:
    def __init__(self, api: Api, own: Mapping[str, Price], provider: Provider | None = None) -> None:
        self.own, self._surcharge = own, provider.surcharge if provider else 1
        # A cloud or a reseller has a list of its own. Anything else is taken to charge the maker's prices.
        self._lists: list[dict[str, Any]] = [{"provider_id": "google" if api == "gemini" else api}]
        if provider:
            listed = provider.price_list
            self._lists.insert(0, {"provider_id": listed} if listed else {"provider_api_url": provider.base_url})
        self._rates = lru_cache(maxsize=1024)(self._look_up_rates)

    def knows(self, model: str) -> bool:
        return self.highest_rates(model, 0, Cache.NONE) is not None

    def is_own(self, model: str) -> bool:
        return model in self.own

    def remedy(self, model: str) -> str:
        return (
            f"no price is known for {model}, so `budget.usd` cannot be kept. Add its dollars per million tokens to "
            f"swarm.yaml, as in `prices: {{{model}: {_EXAMPLE}}}`. "
            "Most of an agent's tokens are cache reads, which are metered as `input` unless you price them."
        )

    def highest_rates(self, model: str, input_tokens: int, cache: Cache) -> tuple[float, float] | None:
        """The most that one token of input, and one of output, can cost in such a call, at this hour."""
        return self._rates(model, (input_tokens // _STEP + 1) * _STEP, cache, int(time.time() // 3600))

    def cost(self, model: str, usage: Usage) -> float | None:
        if (price := self.own.get(model)) is None:
            return self._listed(model, usage)
        read, write = (price.input if rate is None else rate for rate in (price.cache_read, price.cache_write))
        lasting = write if price.cache_write_1h is None else price.cache_write_1h
        cached = usage.cache_read * read + usage.cache_write * write + usage.cache_write_1h * lasting
        return (usage.input * price.input + cached + usage.output * price.output) / 1e6

    def _look_up_rates(self, model: str, tokens: int, cache: Cache, hour: int) -> tuple[float, float] | None:
        ways = [Usage(input=tokens), Usage(cache_read=tokens)]
        ways += [Usage(cache_write=tokens)] if cache is not Cache.NONE else []
        ways += [Usage(cache_write_1h=tokens)] if cache is Cache.HOUR else []
        if (with_output := self.cost(model, Usage(input=tokens, output=_STEP))) is None:
            return None
        costs = [self.cost(model, way) or 0 for way in ways]
        return max(costs) / tokens, (with_output - costs[0]) / _STEP

    def _listed(self, model: str, usage: Usage) -> float | None:
        import genai_prices  # slow to load, and runs without a model never need it

        counts = genai_prices.Usage(
            input_tokens=usage.sent,
            cache_read_tokens=usage.cache_read,
            cache_write_tokens=usage.cache_write + usage.cache_write_1h,
            cache_write_1h_tokens=usage.cache_write_1h,
            output_tokens=usage.output,
        )
        for which in self._lists:
            with suppress(LookupError):
                if usd := float(genai_prices.calc_price(counts, model, **which).total_price):
                    return usd * self._surcharge
        return None  # an entry with no prices in it is not a free model
