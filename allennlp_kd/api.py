"""For notebooks: fit a classifier, load an archive and predict, run a chain, or work out a finding.

    from allennlp_kd import api

    classifier = api.PairClassifier().fit(frame[["text", "target"]], frame["label"], unlabelled=more)
    summary = api.run_chain("training_config/ckd_custom.jsonnet", "runs/mine", {"train": "rows.csv"})
    model = api.load("runs/mine")
    model.predict([{"text": "More bike lanes, please.", "target": "bike lanes"}])

A mistake in the input raises `InputError`.
"""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Optional

import msgspec
from more_itertools import always_iterable

import allennlp_kd
from allennlp_kd.data import provenance
from allennlp_kd.data.codebook_file import CodebookSource, read_codebook
from allennlp_kd.data.dates import ORDERS
from allennlp_kd.data.guards import check_outputs
from allennlp_kd.data.rows import Row
from allennlp_kd.errors import InputError
from allennlp_kd.findings.formulas import Formula
from allennlp_kd.findings.methods import methods_paragraph
from allennlp_kd.findings.regress import regress as fit_regression
from allennlp_kd.findings.review import CHECKS, make_review
from allennlp_kd.findings.sample import SIZE, Wanted, draw_sheets
from allennlp_kd.findings.shares import Breakdown, estimate_shares
from allennlp_kd.findings.sources import Fitted
from allennlp_kd.findings.surveys import Weighting
from allennlp_kd.llm import record
from allennlp_kd.llm.ask import TIMEOUT, WORKERS, Asking, Plan
from allennlp_kd.model.exported import is_export, load_export
from allennlp_kd.model.in_memory import RowLike
from allennlp_kd.model.scorer import Scorer
from allennlp_kd.model.trained import TrainedModel as Model
from allennlp_kd.predict.files import Options
from allennlp_kd.report import coefficients, methods
from allennlp_kd.report.share_plot import check_plot, plot_shares
from allennlp_kd.statistics.coders import Coders
from allennlp_kd.store.runs import Run
from allennlp_kd.tables.table import Table
from allennlp_kd.tables.writing import check_output, write_table

if TYPE_CHECKING:
    import pandas

    from allennlp_kd.estimator import PairClassifier

__all__ = [
    "InputError",
    "Model",
    "PairClassifier",
    "Row",
    "RowLike",
    "Scorer",
    "agreement",
    "ask",
    "load",
    "regress",
    "review",
    "run_chain",
    "sample",
    "shares",
]


def __getattr__(name: str) -> Any:
    """`PairClassifier` brings AllenNLP and torch with it. Like all that does, it is imported when it is needed."""
    if name != "PairClassifier":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return allennlp_kd.PairClassifier


def load(archive: str | Path, device: str = "auto", precision: str = "fp32") -> Model:
    """`archive` is a model.tar.gz, the directory of a finished run or chain, or an ONNX folder."""
    if is_export(archive):
        return load_export(Path(archive))
    from allennlp_kd.plugin.archives.classifier import Classifier

    return Classifier.load(archive, device, precision)


def run_chain(
    config: str | Path,
    directory: str | Path,
    settings: Optional[Mapping[str, Any]] = None,
    generations: int = 3,
    recover: bool = False,
    force: bool = False,
) -> dict[str, Any]:
    """Does what `allennlp kd-generations` does, report included, and returns the contents of summary.json.

    Where a setting names a file, it may hold a data frame or a list of dictionaries. A `teacher` may be any Scorer.
    """
    from allennlp_kd.dispatch import run_config
    from allennlp_kd.plugin.configs.request import request_for
    from allennlp_kd.plugin.running.jobs import Start
    from allennlp_kd.plugin.running.training import leaving_no_trace
    from allennlp_kd.report.page import write_report

    with leaving_no_trace():
        run_config(request_for(config, settings), Path(directory), generations, Start(recover, force))
    write_report([Path(directory)], Path(directory, "report.html"))
    return msgspec.to_builtins(Run(Path(directory)).summary())


def _optional_table(source: Any, name: str) -> Optional[Table]:
    is_left_out = source is None or (isinstance(source, (str, list)) and not source)
    return None if is_left_out else Table.of(source, name)


def _fitted(model: "str | Path | Model | PairClassifier") -> Fitted:
    if isinstance(model, (str, PathLike, Model)):
        return Fitted(model)
    from sklearn.utils.validation import check_is_fitted

    # Its directory may since have been taken by another model, such as a clone of it.
    check_is_fitted(model, "classes_")
    return Fitted(model._classifier, committee=model._committee)


def shares(
    model: "str | Path | Model | PairClassifier",
    rows: Any,
    by: str | Sequence[str] = (),
    labelled: Any = None,
    plot: Optional[str | Path] = None,
    compare: Optional[tuple[str, str]] = None,
    dates: Optional[str] = None,
    targets: Sequence[str] = (),
    weight: Optional[str] = None,
    cluster_by: Optional[str] = None,
    overall: bool = False,
    margin: Optional[float] = None,
) -> "pandas.DataFrame":
    """
    Does what `kd-shares` does, and returns its table.

    Its `attrs["methods"]` is a paragraph for a paper, and `attrs["worth"]` says what the model added to the labels.

    # Parameters

    model : `str | Path | Model | PairClassifier`
        A model, or the path of a run, an archive or an ONNX folder.
    rows : `Any`
        The corpus, as a data frame, a list of dictionaries or a file.
    by : `str | Sequence[str]`, optional (default = `()`)
        The columns and questions that make the groups. A column may have a period, as in `date:month`.
    labelled : `Any`, optional (default = `None`)
        Labelled rows of the corpus, in place of the model's own.
    plot : `Optional[str | Path]`, optional (default = `None`)
        A .png, .svg or .pdf file to draw the shares in.
    compare : `Optional[tuple[str, str]]`, optional (default = `None`)
        Two groups, whose differences are then returned in place of the shares.
    dates : `Optional[str]`, optional (default = `None`)
        How to read dates that do not show how they are meant, as `--dates` takes it.
    targets : `Sequence[str]`, optional (default = `()`)
        The targets, for a corpus that has no column of them.
    weight : `Optional[str]`, optional (default = `None`)
        The column that says how much each row counts.
    cluster_by : `Optional[str]`, optional (default = `None`)
        The column whose value rows share if they are not independent, such as their author.
    overall : `bool`, optional (default = `False`)
        Whether to give the shares over all targets, and not for each.
    margin : `Optional[float]`, optional (default = `None`)
        A margin of error, such as 0.03. The column `labels_needed` then says how many more labels it needs.
    """
    import pandas

    if plot:
        check_plot(Path(plot))
    if dates not in (None, *ORDERS):
        raise InputError(f"dates is {dates!r}, and must be {' or '.join(map(repr, ORDERS))}.")
    fitted = _fitted(model)
    weighting = Weighting(weight, cluster_by)
    rows = Table.of(rows)
    labelled = _optional_table(labelled, "<labelled>")
    options = Options(list(always_iterable(targets)))
    breakdown = Breakdown(list(always_iterable(by)), overall, dates)
    found = estimate_shares(fitted, rows, breakdown, labelled, options, weighting, margin)
    paragraph = methods_paragraph(fitted, labelled, methods.of_shares(found.methods) + weighting.describe())
    if plot:
        plot_shares(Path(plot), found.estimated(), found.headers, found.dated)
    table = pandas.DataFrame(found.differences(*map(str, compare)) if compare else found.table())
    table.attrs["worth"] = found.what_the_model_added() + (f" {found.what_the_margin_needs()}" if margin else "")
    table.attrs["methods"] = paragraph
    return table


def regress(
    model: "str | Path | Model | PairClassifier",
    rows: Any,
    formula: str,
    family: Optional[str] = None,
    labelled: Any = None,
    weight: Optional[str] = None,
    cluster_by: Optional[str] = None,
    plot: Optional[str | Path] = None,
    targets: Sequence[str] = (),
    pseudo_outcomes: Optional[str | Path] = None,
) -> "pandas.DataFrame":
    """
    Does what `kd-regress` does, and returns its table. Its `attrs["methods"]` is a paragraph for a paper.

    # Parameters

    model : `str | Path | Model | PairClassifier`
        A model, or the path of a run, an archive or an ONNX folder.
    rows : `Any`
        The corpus, as a data frame, a list of dictionaries or a file.
    formula : `str`
        It names a predicted label and columns of the corpus, as in `against ~ party + age`.
    family : `Optional[str]`, optional (default = `None`)
        `logit`, `linear`, `multinomial`, `ordered` or `poisson`. By default it is `logit` if the outcome is 0 or 1,
        `multinomial` if it has more categories, and else `linear`.
    labelled : `Any`, optional (default = `None`)
        Labelled rows of the corpus, in place of the model's own.
    weight : `Optional[str]`, optional (default = `None`)
        The column that says how much each row counts.
    cluster_by : `Optional[str]`, optional (default = `None`)
        The column whose value rows share if they are not independent, such as their author.
    plot : `Optional[str | Path]`, optional (default = `None`)
        A .png, .svg or .pdf file to draw the coefficients in.
    targets : `Sequence[str]`, optional (default = `()`)
        The targets, for a corpus that has no column of them.
    pseudo_outcomes : `Optional[str | Path]`, optional (default = `None`)
        A file to write the corpus to, with each row's corrected outcome.
    """
    import pandas

    if plot:
        check_plot(Path(plot))
    fitted = _fitted(model)
    if pseudo_outcomes:
        check_output(Path(pseudo_outcomes))
        inputs = [rows, labelled, *map(fitted.path, ("train", "validation"))]
        check_outputs([pseudo_outcomes], [Path(table) for table in inputs if isinstance(table, (str, PathLike))])
    weighting = Weighting(weight, cluster_by)
    options = Options(list(always_iterable(targets)))
    rows = Table.of(rows)
    labelled = _optional_table(labelled, "<labelled>")
    found = fit_regression(fitted, rows, Formula(formula), family, labelled, weighting, options, bool(pseudo_outcomes))
    if pseudo_outcomes and found.pseudo_outcomes:
        write_table(pseudo_outcomes, found.pseudo_outcomes.table())
    paragraph = methods_paragraph(fitted, labelled, found.estimator + weighting.describe())
    if plot:
        coefficients.plot_coefficients(Path(plot), list(found.table()), formula, found.unit)
    table = pandas.DataFrame(found.table())
    table.attrs["worth"] = found.what_the_model_added()
    table.attrs["methods"] = paragraph
    return table


def sample(
    rows: Any,
    size: int = SIZE,
    by: str | Sequence[str] = (),
    model: "Optional[str | Path | Model | PairClassifier]" = None,
    codebook: Optional[CodebookSource] = None,
    coders: Sequence[str] = (),
    overlap: Optional[int] = None,
    seed: Optional[int] = None,
    dates: Optional[str] = None,
    columns: Optional[Mapping[str, str]] = None,
) -> "pandas.DataFrame":
    """
    Does what `kd-sample` does, and returns the rows that are to be coded.

    # Parameters

    rows : `Any`
        The corpus, as a data frame, a list of dictionaries or a file.
    size : `int`, optional (default = `400`)
        How many of its rows to draw.
    by : `str | Sequence[str]`, optional (default = `()`)
        The columns whose groups each get enough rows, with an optional period, as in `date:month`.
    model : `Optional[str | Path | Model | PairClassifier]`, optional (default = `None`)
        Rows that it is unsure of get a larger chance, and those that it has labels for get none.
    codebook : `Optional[CodebookSource]`, optional (default = `None`)
        A YAML file, or a dictionary of the same form. Each of its questions gets a blank column.
    coders : `Sequence[str]`, optional (default = `()`)
        The people among whom the rows are shared out.
    overlap : `Optional[int]`, optional (default = `None`)
        How many of the rows all coders get. By default that is 50, or a quarter of a small sample.
    seed : `Optional[int]`, optional (default = `None`)
        The same seed draws the same rows.
    dates : `Optional[str]`, optional (default = `None`)
        How to read dates that do not show how they are meant, as `--dates` takes it.
    columns : `Optional[Mapping[str, str]]`, optional (default = `None`)
        The header of the `text`, the `target` or the `evidence`, where it is not a usual one.
    """
    import pandas

    wanted = Wanted(size, list(always_iterable(by)), list(always_iterable(coders)), overlap, seed, dates)
    questions = None if codebook is None else read_codebook(codebook)
    fitted = None if model is None else _fitted(model)
    rows = Table.of(rows)
    sheets = draw_sheets(rows, wanted, questions, fitted, Options(columns=columns or {}))
    return pandas.DataFrame(sheets.records())


def review(
    model: "str | Path | Model | PairClassifier",
    labelled: Any = None,
    unlabelled: Any = None,
    next: int = 100,
    check: int = CHECKS,
) -> dict[str, "pandas.DataFrame"]:
    """
    Returns the sheets of `kd-review`, by name. Once they are filled in, `pandas.concat` of them all can be fitted.

    # Parameters

    model : `str | Path | Model | PairClassifier`
        A committee, a `PairClassifier`, or the directory of a `kd-fit` run.
    labelled : `Any`, optional (default = `None`)
        The rows that it was fitted on, as a data frame, a list of dictionaries or a file. A run finds its own, and so
        does a `PairClassifier` that was not loaded from a file.
    unlabelled : `Any`, optional (default = `None`)
        The rows to draw `next` from, in place of the run's own.
    next : `int`, optional (default = `100`)
        How many rows to draw.
    check : `int`, optional (default = `100`)
        How many labelled rows get a second look.
    """
    import pandas

    if labelled is None and not isinstance(model, (str, PathLike, Model)):
        labelled = model._records
    labelled = _optional_table(labelled, "<labelled>")
    unlabelled = _optional_table(unlabelled, "<unlabelled>")
    sheets = make_review(_fitted(model), next, labelled, unlabelled, check).sheets
    return {title: pandas.DataFrame(list(sheet.records), columns=sheet.headers) for title, sheet in sheets.items()}


def ask(
    rows: Any,
    codebook: CodebookSource,
    url: str,
    model: str,
    limit: Optional[int] = None,
    workers: int = WORKERS,
    timeout: float = TIMEOUT,
    columns: Optional[Mapping[str, str]] = None,
    dry_run: bool = False,
    refresh: bool = False,
) -> "pandas.DataFrame":
    """
    Does what `kd-ask` does, and returns the rows with a language model's answers added.

    The result's `attrs["kd_ask"]` records the model's name, the prompt, the date, and the blanks by their reason.

    # Parameters

    rows : `Any`
        A data frame, a list of dictionaries or a file.
    codebook : `CodebookSource`
        The codebook's file, or a dictionary of the same form.
    url : `str`
        The address of a server of OpenAI's chat protocol. Any key is read from `OPENAI_API_KEY`.
    model : `str`
        The model's name on that server.
    limit : `Optional[int]`, optional (default = `None`)
        The most texts to ask about. Labelled ones come first, and the others are drawn at random.
    workers : `int`, optional (default = `4`)
        How many requests may be under way at once.
    timeout : `float`, optional (default = `120.0`)
        How many seconds to wait for one reply.
    columns : `Optional[Mapping[str, str]]`, optional (default = `None`)
        The header of the `text`, the `target` or the `evidence`, where it is not a usual one.
    dry_run : `bool`, optional (default = `False`)
        Whether only to print the prompt and the cost. The rows then come back as they are.
    refresh : `bool`, optional (default = `False`)
        Whether to ask again where the cache has an answer.
    """
    import pandas

    asking = Asking(url, model, limit, workers, timeout, refresh)
    plan = Plan(Table.of(rows), read_codebook(codebook), asking, Options(columns=columns or {}))
    is_frame = isinstance(rows, pandas.DataFrame)
    if dry_run:
        print("\n".join(plan.preview()))
        return rows if is_frame else pandas.DataFrame([cells for cells, _ in plan.table])
    answered = plan.run()
    provenance.say(answered.lines())
    table = pandas.DataFrame(answered.records())
    if is_frame:
        table = rows.drop(columns=answered.replaced).assign(**{name: table[name].to_numpy() for name in answered.added})
    table.attrs[record.ATTRIBUTE] = msgspec.to_builtins(answered.record)
    return table


def agreement(rows: Any, coders: Sequence[str] = (), codebook: Any = None) -> dict[str, Any]:
    """
    Returns Krippendorff's alpha and other figures of how well coders agree.

    # Parameters

    rows : `Any`
        A data frame, a list of dictionaries or a file.
    coders : `Sequence[str]`, optional (default = `()`)
        The columns that each hold one person's labels. Without them, the table must have a row for each answer.
    codebook : `Any`, optional (default = `None`)
        A YAML file, or a dictionary of the same form. A scale then gets the ordinal alpha. With several questions or
        labels, the figures are returned under each question's name, or under `question: label`.
    """
    from allennlp_kd.findings.coders import agreement_by_head

    def figures(measured: Coders) -> dict[str, Any]:
        return {name: value for name, value in msgspec.structs.asdict(measured).items() if name != "with_model"}

    read = None if codebook is None else read_codebook(codebook)
    by_head = {name: figures(each) for name, each in agreement_by_head(Table.of(rows), coders, read).items()}
    return by_head if read and read.names_heads else by_head.popitem()[1]
