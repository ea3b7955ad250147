"""Score stored weights on further test sets, and take views of them."""

from sqoop.data.further_scenes import further_test
from sqoop.storage import Json
from sqoop.study.extras import Extras, TestSet
from sqoop.training.evaluation import Scorer, pack_predictions
from sqoop.training.module_responses import Inspector
from sqoop.training.stored_run import StoredRun


def extra_results(stored: StoredRun, extras: Extras) -> Json:
    """A record's entries for `extras`, from the weights that are best on `val`."""
    found = {"test_sets": {each.key: _scores(stored, each) for each in extras.test_sets}}
    if extras.views:
        inspector = Inspector(stored.select("val"), stored.dataset, stored.run.cell.training.input)
        found["views"] = {key: inspector.view(key) for key in extras.views}
    return found


def _scores(stored: StoredRun, test_set: TestSet) -> Json:
    glyphs, scenes = further_test(test_set, stored.dataset)
    scorer = Scorer(glyphs, scenes, stored.device, stored.run.cell.training.input)
    logits = scorer.logits(stored.for_scoring("val", scorer))
    return {
        "changes": test_set.changes,
        "checksum": scenes.checksum,
        "examples": len(scenes),
        "error_pct": scorer.error(logits),
        "loss": scorer.loss(logits),
        "predictions": pack_predictions(logits),
    }
