"""Merging of new entities across documents."""

from factloom.linking import detection
from tests.support.entities import link_with_model, list_ids, list_rows

PERSON, FILM = "The actor {} said that.", "Critics praised the sequel {} (1999)."
TEXTS = [
    *(template.format("Odile Marchetti") for template in (PERSON, "She saw {}.")),
    *(template.format("Moss") for template in (PERSON, PERSON)),
    *(template.format("Tara Vale") for template in (PERSON, FILM)),
    *(
        template.format("Kyoto")
        for template in ("She was born in {}.", "The town of {} lies there.")
    ),
]


def test_assign_new_entity_ids_only_agreeing_names_merge():
    assert [id_ for _, id_ in list_ids(*TEXTS)] == [
        *["new:Odile Marchetti"] * 2,
        *["new:Moss (2)", "new:Moss (3)"],
        *["new:Tara Vale (person)", "new:Tara Vale (film)"],
        *["new:Kyoto"] * 2,
    ]


def test_assign_new_entity_ids_many_partitions_yield_same_entities(monkeypatch):
    expected = list_rows(link_with_model(*TEXTS))
    monkeypatch.setattr(detection, "BATCH_CHARACTERS", 60)
    monkeypatch.setattr(detection, "PARTITION_BATCHES", 1)
    batches = link_with_model(*TEXTS)
    assert len(batches) > 2
    assert list_rows(batches) == expected


def test_assign_new_entity_ids_independent_documents_share_no_row():
    [batch] = link_with_model(*[PERSON.format("Moss")] * 2, independent=True)
    assert batch.entities["id"].to_pylist() == ["new:Moss"] * 2
