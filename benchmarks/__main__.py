"""The command line of the benchmarks."""

from cyclopts import App, Parameter

# Imported on use: a child process's peak memory includes its parent's at the time of the fork.
COMMANDS = [
    ("documents", "accuracy.documents:measure_documents", "Accuracy from raw documents."),
    ("abstracts", "accuracy.abstracts:measure_abstracts", "Accuracy on biomedical abstracts."),
    ("systems", "accuracy.systems:compare_systems", "Accuracy of the models."),
    ("verdicts", "accuracy.verdicts:measure_verdicts", "Gain from simulated verdicts."),
    ("hidden-facts", "accuracy.hidden_facts:measure_hidden_facts", "Recall of a whole run."),
    ("negation", "accuracy.negation:measure_negation", "False positives on negated sentences."),
    ("mentions", "accuracy.mentions:measure_mentions", "Precision and recall of mentions."),
    ("peer-metrics", "accuracy.peer_metrics:compare_metrics", "Metrics against OpenNRE's."),
    ("peers", "speed.peers:compare_speed", "Speed against OpenNRE and PyKEEN."),
    ("alignment", "speed.alignment:measure_alignment", "Speed of alignment."),
    ("commands", "speed.commands:measure_commands", "Time of each command, by input size."),
    ("readers", "speed.readers:measure_readers", "Time of each reader, by input size."),
    ("corpus-scale", "speed.scale:measure_corpus_scale", "Time, memory and disk, by corpus size."),
    ("graph-scale", "speed.scale:measure_graph_scale", "Time, memory and disk, by graph size."),
    ("service", "speed.serving:measure_service", "Latency and throughput of the HTTP service."),
    ("review", "speed.serving:measure_review", "Latency of the review page's calls."),
]

app = App(
    "python -m benchmarks",
    help="Measure the manual's figures. docs/benchmarks.md describes the directory DATA.",
    default_parameter=Parameter(negative=(), consume_multiple=True),
    version_flags=(),
)
for index, (name, target, summary) in enumerate(COMMANDS):
    app.command(f"benchmarks.{target}", name=name, help=summary, sort_key=index)

if __name__ == "__main__":
    app()
