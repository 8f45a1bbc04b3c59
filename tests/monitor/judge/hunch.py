from mast_monitor.detectors import Detector, Signal, quote

DOUBT = "Trust me on this"


class Hunch(Detector):
    name = "hunch"
    mode = "2.4"

    def observe(self, step):
        if DOUBT in step.legible:
            summary = f"It asked for trust: {step.legible[:60]}"
            yield Signal(str(step.index), step.agent, step.index, summary, [quote(step)], severity="info")
