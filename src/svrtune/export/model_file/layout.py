"""The layout of the current format: every key of the file, and what it holds.

Steps, kernels and the target's transform keep their own stored forms beside their formulas.

The keys belong to the file. If a record's field is renamed, its key stays and gains `held_in`.
Any other change here needs a new `VERSION` and a migration, once this one has been released.
"""

from svrtune._utils.stored import (
    ANYTHING,
    FLAG,
    MATRIX,
    NAME,
    NUMBER,
    NUMBERS,
    TEXT,
    WHOLE,
    WHOLES,
    Field,
    by_place,
    list_of,
    map_of,
    optional,
    pair_of,
    record,
    tuple_of,
)
from svrtune.kernels.table import STORED_KERNEL
from svrtune.model.domain import Domain
from svrtune.model.fitted import Model, TargetModel
from svrtune.model.intervals import Calibration, PileUp, Profile
from svrtune.model.predictor import Expansion, Predictor, SolverSettings, Term
from svrtune.model.records import Assessment, Choices, DataInfo, SearchInfo, SplitRule, WorstRow
from svrtune.table.lines import LineCount
from svrtune.table.schema import Calendar, Category, DateFormat, LeftOut, NumberFormat, Schema
from svrtune.transforms.steps import STORED_TRANSFORM
from svrtune.transforms.target import STORED_TARGET

VERSION = 2

_NUMBER_FORMAT = record(
    NumberFormat,
    mark=optional(TEXT),
    unit=TEXT,
    codes=list_of(NUMBER),
    limits=list_of(WHOLE),
    taken_for_gaps=list_of(TEXT),
)

_COLUMNS = record(
    Schema,
    names=list_of(NAME),
    named=FLAG,
    numbers=WHOLES,
    fill=NUMBERS,
    marked=WHOLES,
    formats=by_place(_NUMBER_FORMAT),
    target_formats=list_of(_NUMBER_FORMAT),
    categories=list_of(
        record(
            Category,
            place=WHOLE,
            levels=list_of(TEXT),
            spellings=list_of(TEXT),
            level_of=list_of(WHOLE),
        )
    ),
    dates=list_of(
        record(
            Calendar,
            place=WHOLE,
            periods=list_of(NUMBER),
            fill=NUMBER,
            marked=FLAG,
            format=record(
                DateFormat,
                form=optional(TEXT),
                order=optional(TEXT),
                century=optional(WHOLE),
                zone=optional(TEXT),
            ),
        )
    ).held_in("calendars"),
    gaps=optional(list_of(TEXT)),
    taken_for_gaps=by_place(list_of(TEXT)),
    left_out=list_of(pair_of(WHOLE, Field(str, LeftOut))),
    counters=list_of(WHOLE),
    not_numbers=list_of(WHOLE),
    origin=list_of(NAME),
    lines=optional(
        record(LineCount, total=WHOLE, header=WHOLE, data=WHOLE, passed_over=map_of(WHOLE))
    ),
    assumptions=list_of(TEXT),
)

_TERM = record(
    Term,
    share=NUMBER,
    transform=STORED_TRANSFORM,
    expansion=record(
        Expansion,
        kernel=STORED_KERNEL,
        centre=optional(NUMBERS),
        vectors=MATRIX,
        coef=NUMBERS,
        intercept=NUMBER,
    ),
    target=STORED_TARGET,
    settings=record(
        SolverSettings,
        C=NUMBER,
        epsilon=NUMBER,
        tol=NUMBER,
        max_iter=WHOLE,
        landmarks=optional(WHOLE),
    ),
)

_CHOICES = record(
    Choices,
    columns=TEXT,
    normalised=FLAG,
    derivative=WHOLE,
    components=FLAG,
    learnt_scales=FLAG,
    warps=FLAG,
    trend=FLAG,
    unused_dates=tuple_of(TEXT),
    log_target=FLAG,
)

_INTERVALS = record(
    Calibration,
    measured=NUMBERS,
    predicted=NUMBERS,
    weight=NUMBERS,
    fold=WHOLES,
    sizes=NUMBERS,
    scores=NUMBERS,
    independent=NUMBER,
    groups=optional(WHOLE),
    typical=NUMBER,
    farthest=NUMBER,
    profiles=list_of(record(Profile, column=WHOLE, at=NUMBERS, log_size=NUMBERS)),
    slopes=NUMBERS,
    lean=NUMBER,
    piles=list_of(record(PileUp, value=NUMBER, low=NUMBER, high=NUMBER)),
    floor=NUMBER,
)

_DOMAIN = record(
    Domain,
    low=NUMBERS,
    high=NUMBERS,
    far=NUMBER,
    units=WHOLES,
    clock=list_of(WHOLE),
    as_sets=FLAG,
    open_categories=list_of(WHOLE),
)

_SPLIT = record(
    SplitRule,
    groups=list_of(TEXT),
    time=optional(TEXT),
    found_time=FLAG,
    ordered=FLAG,
    own_inner=FLAG,
    own_outer=FLAG,
    repeats_together=FLAG,
)

_SEARCH = record(
    SearchInfo,
    rows=WHOLE,
    folds=WHOLE,
    scoring=TEXT,
    choices=optional(_CHOICES),
    converged=FLAG,
    iterations=WHOLE,
    forced_landmarks=FLAG,
    timed_out=FLAG,
    seed=WHOLE,
)

_DATA = record(
    DataInfo,
    target_mean=NUMBER,
    rows_without_target=WHOLE,
    set_aside=list_of(WHOLE),
    giveaways=list_of(TEXT),
    looks_grouped=list_of(TEXT),
    worst=list_of(
        record(
            WorstRow,
            row=WHOLE,
            measured=NUMBER,
            predicted=NUMBER,
            cells=list_of(pair_of(TEXT, TEXT)),
        )
    ),
    outer_errors=FLAG,
    notes=list_of(TEXT),
)

_ASSESSMENT = record(
    Assessment,
    method=TEXT,
    rows=WHOLE,
    rmse=NUMBER,
    rmse_se=NUMBER,
    mae=NUMBER,
    r2=NUMBER,
    dominant_rows=list_of(WHOLE),
    rmse_without_dominant=optional(NUMBER),
    baselines=map_of(NUMBER),
    assumptions=list_of(TEXT),
    outcome=TEXT,
    verdict=TEXT,
    coverage=optional(NUMBER),
    bias=optional(NUMBER),
)

_TARGET = record(
    TargetModel,
    name=TEXT,
    predictor=record(Predictor, terms=list_of(_TERM)),
    support=WHOLES,
    cv_predictions=optional(NUMBERS).held_in("held_out"),
    cv_results=map_of(ANYTHING).held_in("results"),
    best_index=WHOLE,
    known_rows=MATRIX.held_in("known"),
    intervals=_INTERVALS.held_in("calibration"),
    domain=_DOMAIN,
    split=_SPLIT,
    search=_SEARCH,
    data=_DATA,
    assessment=optional(_ASSESSMENT),
)

MODEL = record(
    Model,
    columns=_COLUMNS.held_in("schema"),
    targets=list_of(_TARGET),
    flat=FLAG,
    spectrum=optional(WHOLES),
    settings=map_of(ANYTHING),
    command=TEXT,
    from_command_line=FLAG,
    versions=map_of(TEXT),
)
