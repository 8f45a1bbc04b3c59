from pathlib import Path

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared"  # a test that reads it has the mark `shared`
CAPTURES = SHARED / "captures"
