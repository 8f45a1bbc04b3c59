"""Every setting, gathered from the parts that declare them."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches

from pydantic.fields import FieldInfo

# The generator in dashboards/ reads the same file, but is not installed with the product.
_DASHBOARD_KEYS = ("alert_", "grafana_", "prometheus_", "runbooks_")


def settings_by_part() -> dict[str, dict[str, FieldInfo]]:
    from mast_collector.notify.settings import NotifySettings
    from mast_collector.settings import CollectorSettings
    from mast_collector.settings.access import AccessSettings
    from mast_collector.settings.fleet import FleetSettings
    from mast_monitor.detectors.settings import DetectorSettings
    from mast_monitor.inputs.redaction import RedactionSettings
    from mast_monitor.judge.settings import JudgeSettings

    inherited = AccessSettings.model_fields | RedactionSettings.model_fields | FleetSettings.model_fields
    return {
        "Collector": {key: field for key, field in CollectorSettings.model_fields.items() if key not in inherited},
        "Access": AccessSettings.model_fields,
        "Redaction": RedactionSettings.model_fields,
        "Detectors": DetectorSettings.model_fields,
        "Notifications": NotifySettings.model_fields,
        "Judge": JudgeSettings.model_fields,
        "Fleet": FleetSettings.model_fields,
    }


def unknown_keys(given: Iterable[str], options: Collection[str]) -> list[str]:
    """A sentence for each key that nothing reads: a misspelt one would otherwise pass for a setting in force."""
    known = {*options, *(key for part in settings_by_part().values() for key in part)}
    return [
        f"{key} is no setting" + "".join(f"; did you mean {near}?" for near in get_close_matches(key, known, 1))
        for key in given
        if key not in known and not key.startswith(_DASHBOARD_KEYS)
    ]
