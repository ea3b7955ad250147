"""A run's errors on a study's further test sets."""

from sqoop.analysis.integrity import RunRecord
from sqoop.data.held_out import asked_in, may_be_tested, seen_in_training
from sqoop.errors import SqoopError
from sqoop.study.extras import TestSet
from sqoop.study.measures import ON_TEST_SET, SEEN_IN_TEST_SET
from sqoop.study.settings import DataSettings


def further_errors(
    record: RunRecord, data: DataSettings, name: str, test_set: TestSet
) -> dict[str, float]:
    """The measures that the test set called `name` gives a run that was trained on `data`.

    A test set from disk may ask questions that the run was trained on, and those are scored apart.
    """
    if test_set.key not in record.test_sets:
        return {}
    error, predictions = record.test_sets[test_set.key]
    if not test_set.source:
        return {ON_TEST_SET + name: error}
    _, asked = asked_in(test_set.source, test_set.source_digest)
    questions, seen = asked["test" if "test" in asked else "val"], seen_in_training(data)
    if len(predictions) != len(questions):
        raise SqoopError(
            f"{test_set.source} changed after the study was loaded. Start the study again."
        )
    is_wrong = predictions != questions[:, 3]
    masks = {ON_TEST_SET: may_be_tested(seen), SEEN_IN_TEST_SET: seen}
    found = {prefix + name: is_wrong[mask[*questions.T[:3]]] for prefix, mask in masks.items()}
    return {
        measure: 100 * wrong.sum() / len(wrong) for measure, wrong in found.items() if len(wrong)
    }
