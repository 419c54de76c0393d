"""The `export` function, which writes facts in a format that a graph store can import."""

from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from factloom.api.arguments import StrPath, StrPaths
from factloom.api.review import FactSource, check_cutoff, list_inputs, read_review_state
from factloom.config.schema import FACT_THRESHOLD
from factloom.errors import FactloomError
from factloom.execution.output_directory import open_output_directory
from factloom.execution.output_file import OutputFile
from factloom.io.exports import NEO4J, check_base, write_neo4j, write_rdf
from factloom.io.files import get_extension
from factloom.io.kg.rdf import OWN_ID, RDF_FORMATS
from factloom.io.results import TABLE_EXTENSIONS, write_results
from factloom.utils.progress import log

EXPORT_EXTENSIONS = (*TABLE_EXTENSIONS, *RDF_FORMATS, NEO4J)


def export(
    facts: FactSource,
    out: StrPath | None = None,
    *,
    accepted: bool = False,
    threshold: float | None = None,
    precision: float | None = None,
    verdicts: StrPaths = (),
    base: str | None = None,
    overwrite: bool = False,
) -> pa.Table:
    """Return the accepted facts, followed by the unjudged ones, and write them to `out`.

    The unjudged facts are truncated at `threshold` or at the estimated `precision`, and omitted if
    `accepted` is true. Rejected facts are never exported. In RDF, `base` is the prefix of each id
    that is not an IRI.
    """
    if accepted + (threshold is not None) + (precision is not None) > 1:
        raise FactloomError(
            "Pass only one of --accepted, --threshold and --precision "
            f"(got {accepted=}, {threshold=}, {precision=})."
        )
    threshold = FACT_THRESHOLD if threshold is None else threshold
    check_cutoff(threshold, precision)
    check_base(base := base or OWN_ID)
    extension, inputs = get_extension(Path(out or "")), list_inputs(verdicts, facts)
    output = OutputFile(
        None if extension == NEO4J else out, "export", inputs, overwrite, EXPORT_EXTENSIONS
    )

    state = read_review_state(facts, verdicts)
    accepted_rows = np.sort(state.get_judged_rows(True))
    if len(state.pool.auxiliary_facts):  # `facts` is a file in a run: export only its facts.
        accepted_rows = accepted_rows[state.pool.is_eligible[accepted_rows]]
    if accepted and not len(accepted_rows):
        log.warning("No fact is accepted. Pass a judged sheet with --verdicts, or use `serve`")
    selected_rows = accepted_rows if accepted else state.select_rows(threshold, precision)
    rows = np.concatenate([accepted_rows, selected_rows[~np.isin(selected_rows, accepted_rows)]])
    table = state.build_refitted_table(state.pool.table, rows)
    table = table.append_column("accepted", pa.array(np.arange(len(rows)) < len(accepted_rows)))
    if unjudged_count := len(rows) - len(accepted_rows):
        log.warning("%d exported facts are unjudged. --accepted excludes them", unjudged_count)

    if out and extension == NEO4J:
        with open_output_directory(Path(out), "export", inputs, overwrite) as directory:
            write_neo4j(table, directory)
    elif extension in RDF_FORMATS:
        output.write(partial(write_rdf, table, base=base))
    else:
        output.write(partial(write_results, table))
    return table
