from google.rpc import status_pb2 as _status_pb2
from tensorwire_api.v1 import tensor_pb2 as _tensor_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Hole(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    HOLE_UNSPECIFIED: _ClassVar[Hole]
    HOLE_TENSOR: _ClassVar[Hole]
    HOLE_BOOL: _ClassVar[Hole]
    HOLE_INT: _ClassVar[Hole]
    HOLE_FLOAT: _ClassVar[Hole]
    HOLE_COMPLEX: _ClassVar[Hole]
    HOLE_BOUND: _ClassVar[Hole]
HOLE_UNSPECIFIED: Hole
HOLE_TENSOR: Hole
HOLE_BOOL: Hole
HOLE_INT: Hole
HOLE_FLOAT: Hole
HOLE_COMPLEX: Hole
HOLE_BOUND: Hole

class SessionRequest(_message.Message):
    __slots__ = ("open", "batch")
    OPEN_FIELD_NUMBER: _ClassVar[int]
    BATCH_FIELD_NUMBER: _ClassVar[int]
    open: Open
    batch: Batch
    def __init__(self, open: _Optional[_Union[Open, _Mapping]] = ..., batch: _Optional[_Union[Batch, _Mapping]] = ...) -> None: ...

class SessionResponse(_message.Message):
    __slots__ = ("opened", "reply")
    OPENED_FIELD_NUMBER: _ClassVar[int]
    REPLY_FIELD_NUMBER: _ClassVar[int]
    opened: Opened
    reply: Reply
    def __init__(self, opened: _Optional[_Union[Opened, _Mapping]] = ..., reply: _Optional[_Union[Reply, _Mapping]] = ...) -> None: ...

class Open(_message.Message):
    __slots__ = ("protocol_version", "session")
    PROTOCOL_VERSION_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    protocol_version: int
    session: str
    def __init__(self, protocol_version: _Optional[int] = ..., session: _Optional[str] = ...) -> None: ...

class Opened(_message.Message):
    __slots__ = ("protocol_version", "session", "devices", "grace_seconds", "functions", "cancel", "publishing", "profiling", "shared_updates", "reports")
    PROTOCOL_VERSION_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    DEVICES_FIELD_NUMBER: _ClassVar[int]
    GRACE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    FUNCTIONS_FIELD_NUMBER: _ClassVar[int]
    CANCEL_FIELD_NUMBER: _ClassVar[int]
    PUBLISHING_FIELD_NUMBER: _ClassVar[int]
    PROFILING_FIELD_NUMBER: _ClassVar[int]
    SHARED_UPDATES_FIELD_NUMBER: _ClassVar[int]
    REPORTS_FIELD_NUMBER: _ClassVar[int]
    protocol_version: int
    session: str
    devices: _containers.RepeatedScalarFieldContainer[str]
    grace_seconds: float
    functions: bool
    cancel: bool
    publishing: bool
    profiling: bool
    shared_updates: bool
    reports: bool
    def __init__(self, protocol_version: _Optional[int] = ..., session: _Optional[str] = ..., devices: _Optional[_Iterable[str]] = ..., grace_seconds: _Optional[float] = ..., functions: bool = ..., cancel: bool = ..., publishing: bool = ..., profiling: bool = ..., shared_updates: bool = ..., reports: bool = ...) -> None: ...

class Batch(_message.Message):
    __slots__ = ("sequence", "acknowledged", "templates", "code", "constants", "read", "synchronize", "publish", "lookup", "report_devices", "outcome", "load", "save", "read_several", "explain", "cancel_ends", "publish_function", "lookup_function", "call_published", "profile", "report_memory", "forget_templates", "functions", "site")
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    ACKNOWLEDGED_FIELD_NUMBER: _ClassVar[int]
    TEMPLATES_FIELD_NUMBER: _ClassVar[int]
    CODE_FIELD_NUMBER: _ClassVar[int]
    CONSTANTS_FIELD_NUMBER: _ClassVar[int]
    READ_FIELD_NUMBER: _ClassVar[int]
    SYNCHRONIZE_FIELD_NUMBER: _ClassVar[int]
    PUBLISH_FIELD_NUMBER: _ClassVar[int]
    LOOKUP_FIELD_NUMBER: _ClassVar[int]
    REPORT_DEVICES_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    LOAD_FIELD_NUMBER: _ClassVar[int]
    SAVE_FIELD_NUMBER: _ClassVar[int]
    READ_SEVERAL_FIELD_NUMBER: _ClassVar[int]
    EXPLAIN_FIELD_NUMBER: _ClassVar[int]
    CANCEL_ENDS_FIELD_NUMBER: _ClassVar[int]
    PUBLISH_FUNCTION_FIELD_NUMBER: _ClassVar[int]
    LOOKUP_FUNCTION_FIELD_NUMBER: _ClassVar[int]
    CALL_PUBLISHED_FIELD_NUMBER: _ClassVar[int]
    PROFILE_FIELD_NUMBER: _ClassVar[int]
    REPORT_MEMORY_FIELD_NUMBER: _ClassVar[int]
    FORGET_TEMPLATES_FIELD_NUMBER: _ClassVar[int]
    FUNCTIONS_FIELD_NUMBER: _ClassVar[int]
    SITE_FIELD_NUMBER: _ClassVar[int]
    sequence: int
    acknowledged: int
    templates: _containers.RepeatedCompositeFieldContainer[Template]
    code: _containers.RepeatedScalarFieldContainer[int]
    constants: _containers.RepeatedCompositeFieldContainer[Contents]
    read: Read
    synchronize: Synchronize
    publish: Publish
    lookup: Lookup
    report_devices: ReportDevices
    outcome: Outcome
    load: Load
    save: Save
    read_several: ReadSeveral
    explain: Explain
    cancel_ends: CancelEnds
    publish_function: PublishFunction
    lookup_function: LookupFunction
    call_published: CallPublished
    profile: Profile
    report_memory: ReportMemory
    forget_templates: bool
    functions: _containers.RepeatedCompositeFieldContainer[FunctionPart]
    site: int
    def __init__(self, sequence: _Optional[int] = ..., acknowledged: _Optional[int] = ..., templates: _Optional[_Iterable[_Union[Template, _Mapping]]] = ..., code: _Optional[_Iterable[int]] = ..., constants: _Optional[_Iterable[_Union[Contents, _Mapping]]] = ..., read: _Optional[_Union[Read, _Mapping]] = ..., synchronize: _Optional[_Union[Synchronize, _Mapping]] = ..., publish: _Optional[_Union[Publish, _Mapping]] = ..., lookup: _Optional[_Union[Lookup, _Mapping]] = ..., report_devices: _Optional[_Union[ReportDevices, _Mapping]] = ..., outcome: _Optional[_Union[Outcome, _Mapping]] = ..., load: _Optional[_Union[Load, _Mapping]] = ..., save: _Optional[_Union[Save, _Mapping]] = ..., read_several: _Optional[_Union[ReadSeveral, _Mapping]] = ..., explain: _Optional[_Union[Explain, _Mapping]] = ..., cancel_ends: _Optional[_Union[CancelEnds, _Mapping]] = ..., publish_function: _Optional[_Union[PublishFunction, _Mapping]] = ..., lookup_function: _Optional[_Union[LookupFunction, _Mapping]] = ..., call_published: _Optional[_Union[CallPublished, _Mapping]] = ..., profile: _Optional[_Union[Profile, _Mapping]] = ..., report_memory: _Optional[_Union[ReportMemory, _Mapping]] = ..., forget_templates: bool = ..., functions: _Optional[_Iterable[_Union[FunctionPart, _Mapping]]] = ..., site: _Optional[int] = ...) -> None: ...

class FunctionPart(_message.Message):
    __slots__ = ("id", "inputs", "generators", "writes", "templates", "code", "outputs", "last")
    ID_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    GENERATORS_FIELD_NUMBER: _ClassVar[int]
    WRITES_FIELD_NUMBER: _ClassVar[int]
    TEMPLATES_FIELD_NUMBER: _ClassVar[int]
    CODE_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    LAST_FIELD_NUMBER: _ClassVar[int]
    id: int
    inputs: _containers.RepeatedCompositeFieldContainer[FunctionInput]
    generators: int
    writes: _containers.RepeatedScalarFieldContainer[int]
    templates: _containers.RepeatedCompositeFieldContainer[Template]
    code: _containers.RepeatedScalarFieldContainer[int]
    outputs: _containers.RepeatedScalarFieldContainer[int]
    last: bool
    def __init__(self, id: _Optional[int] = ..., inputs: _Optional[_Iterable[_Union[FunctionInput, _Mapping]]] = ..., generators: _Optional[int] = ..., writes: _Optional[_Iterable[int]] = ..., templates: _Optional[_Iterable[_Union[Template, _Mapping]]] = ..., code: _Optional[_Iterable[int]] = ..., outputs: _Optional[_Iterable[int]] = ..., last: bool = ...) -> None: ...

class FunctionInput(_message.Message):
    __slots__ = ("id", "layout")
    ID_FIELD_NUMBER: _ClassVar[int]
    LAYOUT_FIELD_NUMBER: _ClassVar[int]
    id: int
    layout: Contents
    def __init__(self, id: _Optional[int] = ..., layout: _Optional[_Union[Contents, _Mapping]] = ...) -> None: ...

class Template(_message.Message):
    __slots__ = ("id", "op", "arguments", "results")
    ID_FIELD_NUMBER: _ClassVar[int]
    OP_FIELD_NUMBER: _ClassVar[int]
    ARGUMENTS_FIELD_NUMBER: _ClassVar[int]
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    id: int
    op: str
    arguments: _containers.RepeatedCompositeFieldContainer[Argument]
    results: int
    def __init__(self, id: _Optional[int] = ..., op: _Optional[str] = ..., arguments: _Optional[_Iterable[_Union[Argument, _Mapping]]] = ..., results: _Optional[int] = ...) -> None: ...

class Argument(_message.Message):
    __slots__ = ("name", "value")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    name: str
    value: Term
    def __init__(self, name: _Optional[str] = ..., value: _Optional[_Union[Term, _Mapping]] = ...) -> None: ...

class Term(_message.Message):
    __slots__ = ("hole", "boolean", "integer", "real", "complex", "text", "sequence", "slice", "ellipsis")
    HOLE_FIELD_NUMBER: _ClassVar[int]
    BOOLEAN_FIELD_NUMBER: _ClassVar[int]
    INTEGER_FIELD_NUMBER: _ClassVar[int]
    REAL_FIELD_NUMBER: _ClassVar[int]
    COMPLEX_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    SLICE_FIELD_NUMBER: _ClassVar[int]
    ELLIPSIS_FIELD_NUMBER: _ClassVar[int]
    hole: Hole
    boolean: bool
    integer: str
    real: float
    complex: Terms
    text: str
    sequence: Terms
    slice: Terms
    ellipsis: bool
    def __init__(self, hole: _Optional[_Union[Hole, str]] = ..., boolean: bool = ..., integer: _Optional[str] = ..., real: _Optional[float] = ..., complex: _Optional[_Union[Terms, _Mapping]] = ..., text: _Optional[str] = ..., sequence: _Optional[_Union[Terms, _Mapping]] = ..., slice: _Optional[_Union[Terms, _Mapping]] = ..., ellipsis: bool = ...) -> None: ...

class Terms(_message.Message):
    __slots__ = ("items",)
    ITEMS_FIELD_NUMBER: _ClassVar[int]
    items: _containers.RepeatedCompositeFieldContainer[Term]
    def __init__(self, items: _Optional[_Iterable[_Union[Term, _Mapping]]] = ...) -> None: ...

class Contents(_message.Message):
    __slots__ = ("dtype", "shape", "device", "data", "strides", "readonly")
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    STRIDES_FIELD_NUMBER: _ClassVar[int]
    READONLY_FIELD_NUMBER: _ClassVar[int]
    dtype: str
    shape: _containers.RepeatedScalarFieldContainer[int]
    device: str
    data: bytes
    strides: _containers.RepeatedScalarFieldContainer[int]
    readonly: bool
    def __init__(self, dtype: _Optional[str] = ..., shape: _Optional[_Iterable[int]] = ..., device: _Optional[str] = ..., data: _Optional[bytes] = ..., strides: _Optional[_Iterable[int]] = ..., readonly: bool = ...) -> None: ...

class Read(_message.Message):
    __slots__ = ("id", "snapshot")
    ID_FIELD_NUMBER: _ClassVar[int]
    SNAPSHOT_FIELD_NUMBER: _ClassVar[int]
    id: int
    snapshot: int
    def __init__(self, id: _Optional[int] = ..., snapshot: _Optional[int] = ...) -> None: ...

class ReadSeveral(_message.Message):
    __slots__ = ("reads",)
    READS_FIELD_NUMBER: _ClassVar[int]
    reads: _containers.RepeatedCompositeFieldContainer[Read]
    def __init__(self, reads: _Optional[_Iterable[_Union[Read, _Mapping]]] = ...) -> None: ...

class Synchronize(_message.Message):
    __slots__ = ("ids",)
    IDS_FIELD_NUMBER: _ClassVar[int]
    ids: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, ids: _Optional[_Iterable[int]] = ...) -> None: ...

class Outcome(_message.Message):
    __slots__ = ("ids",)
    IDS_FIELD_NUMBER: _ClassVar[int]
    ids: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, ids: _Optional[_Iterable[int]] = ...) -> None: ...

class Publish(_message.Message):
    __slots__ = ("name", "id", "replace", "replacing", "keep_on_failed_write")
    NAME_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    REPLACE_FIELD_NUMBER: _ClassVar[int]
    REPLACING_FIELD_NUMBER: _ClassVar[int]
    KEEP_ON_FAILED_WRITE_FIELD_NUMBER: _ClassVar[int]
    name: str
    id: int
    replace: bool
    replacing: int
    keep_on_failed_write: bool
    def __init__(self, name: _Optional[str] = ..., id: _Optional[int] = ..., replace: bool = ..., replacing: _Optional[int] = ..., keep_on_failed_write: bool = ...) -> None: ...

class Lookup(_message.Message):
    __slots__ = ("name", "id")
    NAME_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    name: str
    id: int
    def __init__(self, name: _Optional[str] = ..., id: _Optional[int] = ...) -> None: ...

class ReportDevices(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ReportMemory(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class MemoryReport(_message.Message):
    __slots__ = ("storages", "count", "bytes")
    STORAGES_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    BYTES_FIELD_NUMBER: _ClassVar[int]
    storages: _containers.RepeatedCompositeFieldContainer[HeldStorage]
    count: int
    bytes: int
    def __init__(self, storages: _Optional[_Iterable[_Union[HeldStorage, _Mapping]]] = ..., count: _Optional[int] = ..., bytes: _Optional[int] = ...) -> None: ...

class HeldStorage(_message.Message):
    __slots__ = ("bytes", "id", "site", "dtype", "shape", "devices", "name", "replaced")
    BYTES_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    SITE_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    DEVICES_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    REPLACED_FIELD_NUMBER: _ClassVar[int]
    bytes: int
    id: int
    site: int
    dtype: str
    shape: _containers.RepeatedScalarFieldContainer[int]
    devices: _containers.RepeatedScalarFieldContainer[str]
    name: str
    replaced: bool
    def __init__(self, bytes: _Optional[int] = ..., id: _Optional[int] = ..., site: _Optional[int] = ..., dtype: _Optional[str] = ..., shape: _Optional[_Iterable[int]] = ..., devices: _Optional[_Iterable[str]] = ..., name: _Optional[str] = ..., replaced: bool = ...) -> None: ...

class Load(_message.Message):
    __slots__ = ("path", "device", "first_id", "only")
    PATH_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    FIRST_ID_FIELD_NUMBER: _ClassVar[int]
    ONLY_FIELD_NUMBER: _ClassVar[int]
    path: str
    device: str
    first_id: int
    only: Keys
    def __init__(self, path: _Optional[str] = ..., device: _Optional[str] = ..., first_id: _Optional[int] = ..., only: _Optional[_Union[Keys, _Mapping]] = ...) -> None: ...

class Keys(_message.Message):
    __slots__ = ("names",)
    NAMES_FIELD_NUMBER: _ClassVar[int]
    names: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, names: _Optional[_Iterable[str]] = ...) -> None: ...

class CancelEnds(_message.Message):
    __slots__ = ("number",)
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    number: int
    def __init__(self, number: _Optional[int] = ...) -> None: ...

class Save(_message.Message):
    __slots__ = ("path", "names", "ids", "replace")
    PATH_FIELD_NUMBER: _ClassVar[int]
    NAMES_FIELD_NUMBER: _ClassVar[int]
    IDS_FIELD_NUMBER: _ClassVar[int]
    REPLACE_FIELD_NUMBER: _ClassVar[int]
    path: str
    names: _containers.RepeatedScalarFieldContainer[str]
    ids: _containers.RepeatedScalarFieldContainer[int]
    replace: bool
    def __init__(self, path: _Optional[str] = ..., names: _Optional[_Iterable[str]] = ..., ids: _Optional[_Iterable[int]] = ..., replace: bool = ...) -> None: ...

class Explain(_message.Message):
    __slots__ = ("function", "inputs")
    FUNCTION_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    function: int
    inputs: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, function: _Optional[int] = ..., inputs: _Optional[_Iterable[int]] = ...) -> None: ...

class PublishFunction(_message.Message):
    __slots__ = ("header", "variants", "persist", "replace")
    HEADER_FIELD_NUMBER: _ClassVar[int]
    VARIANTS_FIELD_NUMBER: _ClassVar[int]
    PERSIST_FIELD_NUMBER: _ClassVar[int]
    REPLACE_FIELD_NUMBER: _ClassVar[int]
    header: FunctionHeader
    variants: _containers.RepeatedCompositeFieldContainer[Variant]
    persist: bool
    replace: bool
    def __init__(self, header: _Optional[_Union[FunctionHeader, _Mapping]] = ..., variants: _Optional[_Iterable[_Union[Variant, _Mapping]]] = ..., persist: bool = ..., replace: bool = ...) -> None: ...

class FunctionHeader(_message.Message):
    __slots__ = ("name", "parameters", "results", "batched", "structure")
    NAME_FIELD_NUMBER: _ClassVar[int]
    PARAMETERS_FIELD_NUMBER: _ClassVar[int]
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    BATCHED_FIELD_NUMBER: _ClassVar[int]
    STRUCTURE_FIELD_NUMBER: _ClassVar[int]
    name: str
    parameters: _containers.RepeatedScalarFieldContainer[str]
    results: _containers.RepeatedScalarFieldContainer[str]
    batched: bool
    structure: str
    def __init__(self, name: _Optional[str] = ..., parameters: _Optional[_Iterable[str]] = ..., results: _Optional[_Iterable[str]] = ..., batched: bool = ..., structure: _Optional[str] = ...) -> None: ...

class Variant(_message.Message):
    __slots__ = ("function", "closed_over", "seeds")
    FUNCTION_FIELD_NUMBER: _ClassVar[int]
    CLOSED_OVER_FIELD_NUMBER: _ClassVar[int]
    SEEDS_FIELD_NUMBER: _ClassVar[int]
    function: int
    closed_over: _containers.RepeatedScalarFieldContainer[int]
    seeds: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, function: _Optional[int] = ..., closed_over: _Optional[_Iterable[int]] = ..., seeds: _Optional[_Iterable[int]] = ...) -> None: ...

class LookupFunction(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class CallPublished(_message.Message):
    __slots__ = ("name", "arguments", "first_id", "leading")
    class ArgumentsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    ARGUMENTS_FIELD_NUMBER: _ClassVar[int]
    FIRST_ID_FIELD_NUMBER: _ClassVar[int]
    LEADING_FIELD_NUMBER: _ClassVar[int]
    name: str
    arguments: _containers.ScalarMap[str, int]
    first_id: int
    leading: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, name: _Optional[str] = ..., arguments: _Optional[_Mapping[str, int]] = ..., first_id: _Optional[int] = ..., leading: _Optional[_Iterable[str]] = ...) -> None: ...

class Profile(_message.Message):
    __slots__ = ("on",)
    ON_FIELD_NUMBER: _ClassVar[int]
    on: bool
    def __init__(self, on: bool = ...) -> None: ...

class ProfileReport(_message.Message):
    __slots__ = ("sites", "spans")
    SITES_FIELD_NUMBER: _ClassVar[int]
    SPANS_FIELD_NUMBER: _ClassVar[int]
    sites: _containers.RepeatedCompositeFieldContainer[ProfiledSite]
    spans: _containers.RepeatedCompositeFieldContainer[ProfiledSpan]
    def __init__(self, sites: _Optional[_Iterable[_Union[ProfiledSite, _Mapping]]] = ..., spans: _Optional[_Iterable[_Union[ProfiledSpan, _Mapping]]] = ...) -> None: ...

class ProfiledSite(_message.Message):
    __slots__ = ("site", "ops", "seconds", "peak_bytes")
    SITE_FIELD_NUMBER: _ClassVar[int]
    OPS_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    PEAK_BYTES_FIELD_NUMBER: _ClassVar[int]
    site: int
    ops: int
    seconds: float
    peak_bytes: int
    def __init__(self, site: _Optional[int] = ..., ops: _Optional[int] = ..., seconds: _Optional[float] = ..., peak_bytes: _Optional[int] = ...) -> None: ...

class ProfiledSpan(_message.Message):
    __slots__ = ("site", "name", "start", "seconds")
    SITE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    site: int
    name: str
    start: float
    seconds: float
    def __init__(self, site: _Optional[int] = ..., name: _Optional[str] = ..., start: _Optional[float] = ..., seconds: _Optional[float] = ...) -> None: ...

class Reply(_message.Message):
    __slots__ = ("sequence", "error", "site", "tensors", "devices", "names", "text", "call_site", "first_report", "failed_write", "function", "report", "profiled_seconds", "memory", "busy_seconds")
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    SITE_FIELD_NUMBER: _ClassVar[int]
    TENSORS_FIELD_NUMBER: _ClassVar[int]
    DEVICES_FIELD_NUMBER: _ClassVar[int]
    NAMES_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    CALL_SITE_FIELD_NUMBER: _ClassVar[int]
    FIRST_REPORT_FIELD_NUMBER: _ClassVar[int]
    FAILED_WRITE_FIELD_NUMBER: _ClassVar[int]
    FUNCTION_FIELD_NUMBER: _ClassVar[int]
    REPORT_FIELD_NUMBER: _ClassVar[int]
    PROFILED_SECONDS_FIELD_NUMBER: _ClassVar[int]
    MEMORY_FIELD_NUMBER: _ClassVar[int]
    BUSY_SECONDS_FIELD_NUMBER: _ClassVar[int]
    sequence: int
    error: _status_pb2.Status
    site: int
    tensors: _containers.RepeatedCompositeFieldContainer[Contents]
    devices: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.Device]
    names: _containers.RepeatedScalarFieldContainer[str]
    text: str
    call_site: int
    first_report: bool
    failed_write: FailedWrite
    function: _tensor_pb2.Function
    report: ProfileReport
    profiled_seconds: float
    memory: MemoryReport
    busy_seconds: float
    def __init__(self, sequence: _Optional[int] = ..., error: _Optional[_Union[_status_pb2.Status, _Mapping]] = ..., site: _Optional[int] = ..., tensors: _Optional[_Iterable[_Union[Contents, _Mapping]]] = ..., devices: _Optional[_Iterable[_Union[_tensor_pb2.Device, _Mapping]]] = ..., names: _Optional[_Iterable[str]] = ..., text: _Optional[str] = ..., call_site: _Optional[int] = ..., first_report: bool = ..., failed_write: _Optional[_Union[FailedWrite, _Mapping]] = ..., function: _Optional[_Union[_tensor_pb2.Function, _Mapping]] = ..., report: _Optional[_Union[ProfileReport, _Mapping]] = ..., profiled_seconds: _Optional[float] = ..., memory: _Optional[_Union[MemoryReport, _Mapping]] = ..., busy_seconds: _Optional[float] = ...) -> None: ...

class FailedWrite(_message.Message):
    __slots__ = ("error", "site")
    ERROR_FIELD_NUMBER: _ClassVar[int]
    SITE_FIELD_NUMBER: _ClassVar[int]
    error: _status_pb2.Status
    site: int
    def __init__(self, error: _Optional[_Union[_status_pb2.Status, _Mapping]] = ..., site: _Optional[int] = ...) -> None: ...
