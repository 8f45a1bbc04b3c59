"""What model calls cost, in US dollars: by the team's own prices, else by those that genai-prices ships."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import TYPE_CHECKING

from mast_monitor.common.prices import Price
from mast_monitor.steps import Usage

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

MAX_MODELS = 20
_SLOT_SECONDS = 1800  # list prices change at midnight, and off-peak ones on the half hour
_UNDATED_SLOT = int(datetime(2200, 1, 1, 12, tzinfo=UTC).timestamp()) // _SLOT_SECONDS  # gets the latest prices
_LIBRARY_KEYS = {name: f"{name}_mtok" for name in Price.model_fields}
# They run open models under the names that the makers' own, paid services use.
_SELF_HOSTED = ("ollama", "vllm", "llama", "lmstudio", "lm_studio", "hosted_vllm")

Tiers = tuple[tuple[int, Price], ...]  # each price holds for calls with more input tokens than that; the highest first


class PriceList:
    def __init__(self, own: Mapping[str, Price]) -> None:
        self._own = sorted(own.items(), key=lambda item: -len(item[0].replace("*", "")))  # the most specific first

    def cost(self, usage: Usage) -> float | None:
        price = next((one for name, one in self._own if fnmatchcase(usage.model.lower(), name.lower())), None)
        cached = usage.cache_read + usage.cache_write
        # By the conventions the input includes the cached tokens. Anthropic's own count leaves them out.
        fresh = usage.input - cached if cached <= usage.input else usage.input
        if price is None:
            slot = min(usage.time_ns // (_SLOT_SECONDS * 10**9), _UNDATED_SLOT) or _UNDATED_SLOT
            tiers = _listed(usage.model.lower(), usage.provider.lower(), slot)
            price = next((one for start, one in tiers if fresh + cached > start), None)
        if price is None:
            return None
        read, write = (price.input if own is None else own for own in (price.cache_read, price.cache_write))
        sent = fresh * price.input + usage.cache_read * read + usage.cache_write * write
        return (sent + usage.output * price.output) / 1e6


class Bill:
    def __init__(self, prices: PriceList) -> None:
        self.models: dict[str, None] = {}
        self.calls = 0
        self._prices = prices
        self._dollars = 0.0
        self._priced_tokens = 0

    def add(self, calls: Iterable[Usage]) -> None:
        for usage in calls:
            self.calls += 1
            if len(self.models) < MAX_MODELS:
                self.models[usage.model] = None
            if usage.tokens and (cost := self._prices.cost(usage)) is not None:
                self._dollars += cost
                self._priced_tokens += usage.tokens

    def total(self, tokens: int) -> float | None:
        """None unless all these tokens have a price: a part of the sum would pass for the whole."""
        return round(self._dollars, 8) if self._priced_tokens >= tokens else None


@lru_cache(maxsize=1024)
def _listed(model: str, provider: str, slot: int) -> Tiers:
    """The library's own `calc_price` takes longer than the whole analysis of a step, and remembers every miss."""
    from genai_prices.types import TieredPrices

    if (found := next(filter(None, _lookups(model, provider)), None)) is None:
        return ()
    listed = found.get_prices(datetime.fromtimestamp(slot * _SLOT_SECONDS, UTC))
    rates = {name: rate for name, key in _LIBRARY_KEYS.items() if (rate := getattr(listed, key)) is not None}
    if "input" not in rates:
        return ()
    steps = {
        name: {-1: rate.base} | {tier.start: tier.price for tier in rate.tiers}
        if isinstance(rate, TieredPrices)
        else {-1: rate}
        for name, rate in rates.items()
    }

    def price_from(start: int) -> Price:
        held = {name: by_start[max(one for one in by_start if one <= start)] for name, by_start in steps.items()}
        return Price.model_validate({"output": 0} | held)

    starts = sorted({start for by_start in steps.values() for start in by_start}, reverse=True)
    return tuple((start, price_from(start)) for start in starts)


def _lookups(model: str, provider: str) -> Iterator["ModelInfo | None"]:
    """At the stated provider; at the one in a name like `openai/gpt-4o`; at the model's maker."""
    from genai_prices.data import providers
    from genai_prices.data_snapshot import find_provider_by_id

    prefix, _, name = model.rpartition("/")
    if provider.startswith(_SELF_HOSTED) or prefix.startswith(_SELF_HOSTED):
        return
    route, _, routed = model.partition("/")
    for seller, sold_as in ((provider, model), (route if prefix else "", routed)):
        if seller and (known := find_provider_by_id(providers, seller)):
            yield known.find_model(sold_as, all_providers=providers)
    for maker in providers:
        if maker.model_match and maker.model_match.is_match(name):
            yield maker.find_model(name, all_providers=providers)
