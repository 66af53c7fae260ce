from google.protobuf import struct_pb2 as _struct_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Tensor(_message.Message):
    __slots__ = ("name", "dtype", "shape", "device", "copies", "values", "version", "mark", "keep_on_failed_write")
    NAME_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    COPIES_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    MARK_FIELD_NUMBER: _ClassVar[int]
    KEEP_ON_FAILED_WRITE_FIELD_NUMBER: _ClassVar[int]
    name: str
    dtype: str
    shape: _containers.RepeatedScalarFieldContainer[int]
    device: str
    copies: _containers.RepeatedCompositeFieldContainer[Copy]
    values: _struct_pb2.Value
    version: int
    mark: Mark
    keep_on_failed_write: bool
    def __init__(self, name: _Optional[str] = ..., dtype: _Optional[str] = ..., shape: _Optional[_Iterable[int]] = ..., device: _Optional[str] = ..., copies: _Optional[_Iterable[_Union[Copy, _Mapping]]] = ..., values: _Optional[_Union[_struct_pb2.Value, _Mapping]] = ..., version: _Optional[int] = ..., mark: _Optional[_Union[Mark, _Mapping]] = ..., keep_on_failed_write: bool = ...) -> None: ...

class Mark(_message.Message):
    __slots__ = ("reason", "message", "session")
    REASON_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    reason: str
    message: str
    session: int
    def __init__(self, reason: _Optional[str] = ..., message: _Optional[str] = ..., session: _Optional[int] = ...) -> None: ...

class Copy(_message.Message):
    __slots__ = ("device", "current")
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    CURRENT_FIELD_NUMBER: _ClassVar[int]
    device: str
    current: bool
    def __init__(self, device: _Optional[str] = ..., current: bool = ...) -> None: ...

class Device(_message.Message):
    __slots__ = ("name", "memory_used", "memory_total", "model", "compute_capability", "multiprocessors", "core_clock_khz", "memory_clock_khz", "ecc", "board_group", "memory_cached")
    NAME_FIELD_NUMBER: _ClassVar[int]
    MEMORY_USED_FIELD_NUMBER: _ClassVar[int]
    MEMORY_TOTAL_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    COMPUTE_CAPABILITY_FIELD_NUMBER: _ClassVar[int]
    MULTIPROCESSORS_FIELD_NUMBER: _ClassVar[int]
    CORE_CLOCK_KHZ_FIELD_NUMBER: _ClassVar[int]
    MEMORY_CLOCK_KHZ_FIELD_NUMBER: _ClassVar[int]
    ECC_FIELD_NUMBER: _ClassVar[int]
    BOARD_GROUP_FIELD_NUMBER: _ClassVar[int]
    MEMORY_CACHED_FIELD_NUMBER: _ClassVar[int]
    name: str
    memory_used: int
    memory_total: int
    model: str
    compute_capability: str
    multiprocessors: int
    core_clock_khz: int
    memory_clock_khz: int
    ecc: bool
    board_group: int
    memory_cached: int
    def __init__(self, name: _Optional[str] = ..., memory_used: _Optional[int] = ..., memory_total: _Optional[int] = ..., model: _Optional[str] = ..., compute_capability: _Optional[str] = ..., multiprocessors: _Optional[int] = ..., core_clock_khz: _Optional[int] = ..., memory_clock_khz: _Optional[int] = ..., ecc: bool = ..., board_group: _Optional[int] = ..., memory_cached: _Optional[int] = ...) -> None: ...

class Op(_message.Message):
    __slots__ = ("name", "signature", "doc", "parameters")
    NAME_FIELD_NUMBER: _ClassVar[int]
    SIGNATURE_FIELD_NUMBER: _ClassVar[int]
    DOC_FIELD_NUMBER: _ClassVar[int]
    PARAMETERS_FIELD_NUMBER: _ClassVar[int]
    name: str
    signature: str
    doc: str
    parameters: _containers.RepeatedCompositeFieldContainer[Parameter]
    def __init__(self, name: _Optional[str] = ..., signature: _Optional[str] = ..., doc: _Optional[str] = ..., parameters: _Optional[_Iterable[_Union[Parameter, _Mapping]]] = ...) -> None: ...

class Parameter(_message.Message):
    __slots__ = ("name", "type", "required", "default_value", "written")
    NAME_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    REQUIRED_FIELD_NUMBER: _ClassVar[int]
    DEFAULT_VALUE_FIELD_NUMBER: _ClassVar[int]
    WRITTEN_FIELD_NUMBER: _ClassVar[int]
    name: str
    type: str
    required: bool
    default_value: str
    written: bool
    def __init__(self, name: _Optional[str] = ..., type: _Optional[str] = ..., required: bool = ..., default_value: _Optional[str] = ..., written: bool = ...) -> None: ...

class Function(_message.Message):
    __slots__ = ("name", "parameters", "results", "batched", "persisted", "signature", "device")
    NAME_FIELD_NUMBER: _ClassVar[int]
    PARAMETERS_FIELD_NUMBER: _ClassVar[int]
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    BATCHED_FIELD_NUMBER: _ClassVar[int]
    PERSISTED_FIELD_NUMBER: _ClassVar[int]
    SIGNATURE_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    name: str
    parameters: _containers.RepeatedCompositeFieldContainer[FunctionTensor]
    results: _containers.RepeatedCompositeFieldContainer[FunctionTensor]
    batched: bool
    persisted: bool
    signature: str
    device: str
    def __init__(self, name: _Optional[str] = ..., parameters: _Optional[_Iterable[_Union[FunctionTensor, _Mapping]]] = ..., results: _Optional[_Iterable[_Union[FunctionTensor, _Mapping]]] = ..., batched: bool = ..., persisted: bool = ..., signature: _Optional[str] = ..., device: _Optional[str] = ...) -> None: ...

class FunctionTensor(_message.Message):
    __slots__ = ("name", "dtype", "shape")
    NAME_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    name: str
    dtype: str
    shape: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, name: _Optional[str] = ..., dtype: _Optional[str] = ..., shape: _Optional[_Iterable[int]] = ...) -> None: ...
