"""Each guide's commands run as they are written, in an empty folder or a copy of the source."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

ROOT = Path(__file__).parent.parent
CLONE = ("coldcast", "agents", "imputation", "models", "tuning", "scripts", "docs")
# What each guide promises its reader.
RESULTS = {
    "first-order": lambda read: read("plan/buying.csv")["value"].min() > 0,
    "nightly-run": lambda read: not read("plan/outlook.csv")["buy"].has_nulls(),
    "service-level": lambda read: (
        read("level-0.8/buying_scores.csv")["lost"][0] > read("level-0.98/buying_scores.csv")["lost"][0]
    ),
    "what-you-know": lambda read: (
        read("plan/rejected.csv").is_empty()
        and read("plan/forecasts.csv").filter(warehouse="sim-01", sku="durian", horizon=3)["mean"].item() == 300
    ),
    "adding-a-column": lambda read: read("out/plan/outlook.csv").filter(sku="mango")["brand"].item() == "Sunny",
    "proof": lambda read: "your forecast" in read("proof/scores.csv")["method"],
}


def commands(text):
    return "\n".join(re.findall(r"(?ms)^```sh\n(.*?)^```", text))


def with_coldcast(environment):
    return environment | {"PATH": os.pathsep.join([str(Path(sys.executable).parent), environment["PATH"]])}


@pytest.mark.slow
@pytest.mark.parametrize("guide", sorted((ROOT / "docs/guides").glob("*.md")), ids=lambda path: path.stem)
def test_a_guide_can_be_followed(guide, tmp_path):
    for name in CLONE if guide.stem == "adding-a-column" else ():
        shutil.copytree(ROOT / name, tmp_path / name, symlinks=True)
    script = commands(guide.read_text("utf-8"))
    done = subprocess.run(
        ["sh", "-ec", script], cwd=tmp_path, env=with_coldcast(os.environ), capture_output=True, text=True
    )
    assert not done.returncode, done.stderr
    assert RESULTS[guide.stem](lambda name: pl.read_csv(tmp_path / name))


@pytest.mark.parametrize("page", [*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")], ids=lambda path: path.name)
def test_every_link_leads_somewhere(page):
    for target, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        titles = re.findall(r"(?m)^#+ (.*)", path.read_text("utf-8")) if heading else []
        assert not heading or heading in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in titles], (
            heading
        )
