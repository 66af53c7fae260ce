from google.protobuf import struct_pb2 as _struct_pb2
from tensorwire_api.v1 import session_pb2 as _session_pb2
from tensorwire_api.v1 import tensor_pb2 as _tensor_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class CreateTensorRequest(_message.Message):
    __slots__ = ("name", "dtype", "shape", "values", "data", "device", "replace", "if_version")
    NAME_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    REPLACE_FIELD_NUMBER: _ClassVar[int]
    IF_VERSION_FIELD_NUMBER: _ClassVar[int]
    name: str
    dtype: str
    shape: _containers.RepeatedScalarFieldContainer[int]
    values: _struct_pb2.Value
    data: bytes
    device: str
    replace: bool
    if_version: int
    def __init__(self, name: _Optional[str] = ..., dtype: _Optional[str] = ..., shape: _Optional[_Iterable[int]] = ..., values: _Optional[_Union[_struct_pb2.Value, _Mapping]] = ..., data: _Optional[bytes] = ..., device: _Optional[str] = ..., replace: bool = ..., if_version: _Optional[int] = ...) -> None: ...

class ReshapeTensorRequest(_message.Message):
    __slots__ = ("name", "shape")
    NAME_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    name: str
    shape: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, name: _Optional[str] = ..., shape: _Optional[_Iterable[int]] = ...) -> None: ...

class SyncTensorRequest(_message.Message):
    __slots__ = ("name", "device")
    NAME_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    name: str
    device: str
    def __init__(self, name: _Optional[str] = ..., device: _Optional[str] = ...) -> None: ...

class ReleaseCopyRequest(_message.Message):
    __slots__ = ("name", "device", "discard")
    NAME_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    DISCARD_FIELD_NUMBER: _ClassVar[int]
    name: str
    device: str
    discard: bool
    def __init__(self, name: _Optional[str] = ..., device: _Optional[str] = ..., discard: bool = ...) -> None: ...

class RunOpRequest(_message.Message):
    __slots__ = ("op", "args", "outputs", "replace", "if_versions")
    class IfVersionsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    OP_FIELD_NUMBER: _ClassVar[int]
    ARGS_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    REPLACE_FIELD_NUMBER: _ClassVar[int]
    IF_VERSIONS_FIELD_NUMBER: _ClassVar[int]
    op: str
    args: _struct_pb2.Struct
    outputs: _containers.RepeatedScalarFieldContainer[str]
    replace: bool
    if_versions: _containers.ScalarMap[str, int]
    def __init__(self, op: _Optional[str] = ..., args: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ..., outputs: _Optional[_Iterable[str]] = ..., replace: bool = ..., if_versions: _Optional[_Mapping[str, int]] = ...) -> None: ...

class RunOpResponse(_message.Message):
    __slots__ = ("tensors",)
    TENSORS_FIELD_NUMBER: _ClassVar[int]
    tensors: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.Tensor]
    def __init__(self, tensors: _Optional[_Iterable[_Union[_tensor_pb2.Tensor, _Mapping]]] = ...) -> None: ...

class ReadTensorRequest(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class GetTensorRequest(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class DeleteTensorRequest(_message.Message):
    __slots__ = ("name", "if_version")
    NAME_FIELD_NUMBER: _ClassVar[int]
    IF_VERSION_FIELD_NUMBER: _ClassVar[int]
    name: str
    if_version: int
    def __init__(self, name: _Optional[str] = ..., if_version: _Optional[int] = ...) -> None: ...

class DeleteTensorResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListTensorsRequest(_message.Message):
    __slots__ = ("page_token", "page_size")
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    page_token: str
    page_size: int
    def __init__(self, page_token: _Optional[str] = ..., page_size: _Optional[int] = ...) -> None: ...

class ListTensorsResponse(_message.Message):
    __slots__ = ("tensors", "next_page_token")
    TENSORS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    tensors: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.Tensor]
    next_page_token: str
    def __init__(self, tensors: _Optional[_Iterable[_Union[_tensor_pb2.Tensor, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class ListOpsRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListOpsResponse(_message.Message):
    __slots__ = ("ops",)
    OPS_FIELD_NUMBER: _ClassVar[int]
    ops: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.Op]
    def __init__(self, ops: _Optional[_Iterable[_Union[_tensor_pb2.Op, _Mapping]]] = ...) -> None: ...

class ListDevicesRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListDevicesResponse(_message.Message):
    __slots__ = ("devices",)
    DEVICES_FIELD_NUMBER: _ClassVar[int]
    devices: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.Device]
    def __init__(self, devices: _Optional[_Iterable[_Union[_tensor_pb2.Device, _Mapping]]] = ...) -> None: ...

class GetUsageRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetUsageResponse(_message.Message):
    __slots__ = ("identity", "operator", "uptime_seconds", "session_count", "session_limit", "quota", "devices", "identities", "sessions")
    IDENTITY_FIELD_NUMBER: _ClassVar[int]
    OPERATOR_FIELD_NUMBER: _ClassVar[int]
    UPTIME_SECONDS_FIELD_NUMBER: _ClassVar[int]
    SESSION_COUNT_FIELD_NUMBER: _ClassVar[int]
    SESSION_LIMIT_FIELD_NUMBER: _ClassVar[int]
    QUOTA_FIELD_NUMBER: _ClassVar[int]
    DEVICES_FIELD_NUMBER: _ClassVar[int]
    IDENTITIES_FIELD_NUMBER: _ClassVar[int]
    SESSIONS_FIELD_NUMBER: _ClassVar[int]
    identity: str
    operator: bool
    uptime_seconds: float
    session_count: int
    session_limit: int
    quota: int
    devices: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.Device]
    identities: _containers.RepeatedCompositeFieldContainer[IdentityUsage]
    sessions: _containers.RepeatedCompositeFieldContainer[SessionUsage]
    def __init__(self, identity: _Optional[str] = ..., operator: bool = ..., uptime_seconds: _Optional[float] = ..., session_count: _Optional[int] = ..., session_limit: _Optional[int] = ..., quota: _Optional[int] = ..., devices: _Optional[_Iterable[_Union[_tensor_pb2.Device, _Mapping]]] = ..., identities: _Optional[_Iterable[_Union[IdentityUsage, _Mapping]]] = ..., sessions: _Optional[_Iterable[_Union[SessionUsage, _Mapping]]] = ...) -> None: ...

class IdentityUsage(_message.Message):
    __slots__ = ("name", "sessions", "named_tensors", "memory_used", "ops", "busy_seconds", "bytes_received", "bytes_sent", "memory_replaced")
    NAME_FIELD_NUMBER: _ClassVar[int]
    SESSIONS_FIELD_NUMBER: _ClassVar[int]
    NAMED_TENSORS_FIELD_NUMBER: _ClassVar[int]
    MEMORY_USED_FIELD_NUMBER: _ClassVar[int]
    OPS_FIELD_NUMBER: _ClassVar[int]
    BUSY_SECONDS_FIELD_NUMBER: _ClassVar[int]
    BYTES_RECEIVED_FIELD_NUMBER: _ClassVar[int]
    BYTES_SENT_FIELD_NUMBER: _ClassVar[int]
    MEMORY_REPLACED_FIELD_NUMBER: _ClassVar[int]
    name: str
    sessions: int
    named_tensors: int
    memory_used: int
    ops: int
    busy_seconds: float
    bytes_received: int
    bytes_sent: int
    memory_replaced: int
    def __init__(self, name: _Optional[str] = ..., sessions: _Optional[int] = ..., named_tensors: _Optional[int] = ..., memory_used: _Optional[int] = ..., ops: _Optional[int] = ..., busy_seconds: _Optional[float] = ..., bytes_received: _Optional[int] = ..., bytes_sent: _Optional[int] = ..., memory_replaced: _Optional[int] = ...) -> None: ...

class SessionUsage(_message.Message):
    __slots__ = ("number", "identity", "peer", "connected", "age_seconds", "idle_seconds", "tensors", "memory_used", "ops", "busy_seconds", "queued_ops", "memory_replaced")
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    IDENTITY_FIELD_NUMBER: _ClassVar[int]
    PEER_FIELD_NUMBER: _ClassVar[int]
    CONNECTED_FIELD_NUMBER: _ClassVar[int]
    AGE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    IDLE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    TENSORS_FIELD_NUMBER: _ClassVar[int]
    MEMORY_USED_FIELD_NUMBER: _ClassVar[int]
    OPS_FIELD_NUMBER: _ClassVar[int]
    BUSY_SECONDS_FIELD_NUMBER: _ClassVar[int]
    QUEUED_OPS_FIELD_NUMBER: _ClassVar[int]
    MEMORY_REPLACED_FIELD_NUMBER: _ClassVar[int]
    number: int
    identity: str
    peer: str
    connected: bool
    age_seconds: float
    idle_seconds: float
    tensors: int
    memory_used: int
    ops: int
    busy_seconds: float
    queued_ops: int
    memory_replaced: int
    def __init__(self, number: _Optional[int] = ..., identity: _Optional[str] = ..., peer: _Optional[str] = ..., connected: bool = ..., age_seconds: _Optional[float] = ..., idle_seconds: _Optional[float] = ..., tensors: _Optional[int] = ..., memory_used: _Optional[int] = ..., ops: _Optional[int] = ..., busy_seconds: _Optional[float] = ..., queued_ops: _Optional[int] = ..., memory_replaced: _Optional[int] = ...) -> None: ...

class SessionTensor(_message.Message):
    __slots__ = ("session", "id")
    SESSION_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    session: str
    id: int
    def __init__(self, session: _Optional[str] = ..., id: _Optional[int] = ...) -> None: ...

class NewTensor(_message.Message):
    __slots__ = ("name", "dtype", "shape", "device", "replace", "if_version")
    NAME_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    REPLACE_FIELD_NUMBER: _ClassVar[int]
    IF_VERSION_FIELD_NUMBER: _ClassVar[int]
    name: str
    dtype: str
    shape: _containers.RepeatedScalarFieldContainer[int]
    device: str
    replace: bool
    if_version: int
    def __init__(self, name: _Optional[str] = ..., dtype: _Optional[str] = ..., shape: _Optional[_Iterable[int]] = ..., device: _Optional[str] = ..., replace: bool = ..., if_version: _Optional[int] = ...) -> None: ...

class UploadRequest(_message.Message):
    __slots__ = ("data", "tensor", "session_tensor")
    DATA_FIELD_NUMBER: _ClassVar[int]
    TENSOR_FIELD_NUMBER: _ClassVar[int]
    SESSION_TENSOR_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    tensor: NewTensor
    session_tensor: SessionTensor
    def __init__(self, data: _Optional[bytes] = ..., tensor: _Optional[_Union[NewTensor, _Mapping]] = ..., session_tensor: _Optional[_Union[SessionTensor, _Mapping]] = ...) -> None: ...

class DownloadRequest(_message.Message):
    __slots__ = ("name", "session_tensor")
    NAME_FIELD_NUMBER: _ClassVar[int]
    SESSION_TENSOR_FIELD_NUMBER: _ClassVar[int]
    name: str
    session_tensor: SessionTensor
    def __init__(self, name: _Optional[str] = ..., session_tensor: _Optional[_Union[SessionTensor, _Mapping]] = ...) -> None: ...

class DownloadResponse(_message.Message):
    __slots__ = ("data", "tensor")
    DATA_FIELD_NUMBER: _ClassVar[int]
    TENSOR_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    tensor: _tensor_pb2.Tensor
    def __init__(self, data: _Optional[bytes] = ..., tensor: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ...) -> None: ...

class SharedRequest(_message.Message):
    __slots__ = ("upload", "download", "slot")
    UPLOAD_FIELD_NUMBER: _ClassVar[int]
    DOWNLOAD_FIELD_NUMBER: _ClassVar[int]
    SLOT_FIELD_NUMBER: _ClassVar[int]
    upload: SessionTensor
    download: SessionTensor
    slot: int
    def __init__(self, upload: _Optional[_Union[SessionTensor, _Mapping]] = ..., download: _Optional[_Union[SessionTensor, _Mapping]] = ..., slot: _Optional[int] = ...) -> None: ...

class SharedResponse(_message.Message):
    __slots__ = ("ring", "slot")
    RING_FIELD_NUMBER: _ClassVar[int]
    SLOT_FIELD_NUMBER: _ClassVar[int]
    ring: Ring
    slot: int
    def __init__(self, ring: _Optional[_Union[Ring, _Mapping]] = ..., slot: _Optional[int] = ...) -> None: ...

class Ring(_message.Message):
    __slots__ = ("name", "process", "file", "slots", "slot_bytes")
    NAME_FIELD_NUMBER: _ClassVar[int]
    PROCESS_FIELD_NUMBER: _ClassVar[int]
    FILE_FIELD_NUMBER: _ClassVar[int]
    SLOTS_FIELD_NUMBER: _ClassVar[int]
    SLOT_BYTES_FIELD_NUMBER: _ClassVar[int]
    name: str
    process: int
    file: int
    slots: int
    slot_bytes: int
    def __init__(self, name: _Optional[str] = ..., process: _Optional[int] = ..., file: _Optional[int] = ..., slots: _Optional[int] = ..., slot_bytes: _Optional[int] = ...) -> None: ...

class CloseSessionRequest(_message.Message):
    __slots__ = ("session",)
    SESSION_FIELD_NUMBER: _ClassVar[int]
    session: str
    def __init__(self, session: _Optional[str] = ...) -> None: ...

class CloseSessionResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class CancelSessionRequest(_message.Message):
    __slots__ = ("session", "number")
    SESSION_FIELD_NUMBER: _ClassVar[int]
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    session: str
    number: int
    def __init__(self, session: _Optional[str] = ..., number: _Optional[int] = ...) -> None: ...

class CancelSessionResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ReportQueueRequest(_message.Message):
    __slots__ = ("session", "ops")
    SESSION_FIELD_NUMBER: _ClassVar[int]
    OPS_FIELD_NUMBER: _ClassVar[int]
    session: str
    ops: int
    def __init__(self, session: _Optional[str] = ..., ops: _Optional[int] = ...) -> None: ...

class ReportQueueResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class EndSessionRequest(_message.Message):
    __slots__ = ("number",)
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    number: int
    def __init__(self, number: _Optional[int] = ...) -> None: ...

class EndSessionResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class DeleteAllTensorsRequest(_message.Message):
    __slots__ = ("identity",)
    IDENTITY_FIELD_NUMBER: _ClassVar[int]
    identity: str
    def __init__(self, identity: _Optional[str] = ...) -> None: ...

class DeleteAllTensorsResponse(_message.Message):
    __slots__ = ("deleted",)
    DELETED_FIELD_NUMBER: _ClassVar[int]
    deleted: int
    def __init__(self, deleted: _Optional[int] = ...) -> None: ...

class ListFilesRequest(_message.Message):
    __slots__ = ("page_token", "page_size")
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    page_token: str
    page_size: int
    def __init__(self, page_token: _Optional[str] = ..., page_size: _Optional[int] = ...) -> None: ...

class ListFilesResponse(_message.Message):
    __slots__ = ("files", "next_page_token")
    FILES_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    files: _containers.RepeatedCompositeFieldContainer[File]
    next_page_token: str
    def __init__(self, files: _Optional[_Iterable[_Union[File, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class File(_message.Message):
    __slots__ = ("path", "size", "modified")
    PATH_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    MODIFIED_FIELD_NUMBER: _ClassVar[int]
    path: str
    size: int
    modified: float
    def __init__(self, path: _Optional[str] = ..., size: _Optional[int] = ..., modified: _Optional[float] = ...) -> None: ...

class DeleteFileRequest(_message.Message):
    __slots__ = ("path",)
    PATH_FIELD_NUMBER: _ClassVar[int]
    path: str
    def __init__(self, path: _Optional[str] = ...) -> None: ...

class DeleteFileResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class LoadFileRequest(_message.Message):
    __slots__ = ("path", "name", "names", "device", "replace", "if_versions")
    class NamesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    class IfVersionsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    PATH_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    NAMES_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    REPLACE_FIELD_NUMBER: _ClassVar[int]
    IF_VERSIONS_FIELD_NUMBER: _ClassVar[int]
    path: str
    name: str
    names: _containers.ScalarMap[str, str]
    device: str
    replace: bool
    if_versions: _containers.ScalarMap[str, int]
    def __init__(self, path: _Optional[str] = ..., name: _Optional[str] = ..., names: _Optional[_Mapping[str, str]] = ..., device: _Optional[str] = ..., replace: bool = ..., if_versions: _Optional[_Mapping[str, int]] = ...) -> None: ...

class LoadFileResponse(_message.Message):
    __slots__ = ("tensors",)
    TENSORS_FIELD_NUMBER: _ClassVar[int]
    tensors: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.Tensor]
    def __init__(self, tensors: _Optional[_Iterable[_Union[_tensor_pb2.Tensor, _Mapping]]] = ...) -> None: ...

class SaveFileRequest(_message.Message):
    __slots__ = ("path", "name", "names", "replace")
    class NamesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    PATH_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    NAMES_FIELD_NUMBER: _ClassVar[int]
    REPLACE_FIELD_NUMBER: _ClassVar[int]
    path: str
    name: str
    names: _containers.ScalarMap[str, str]
    replace: bool
    def __init__(self, path: _Optional[str] = ..., name: _Optional[str] = ..., names: _Optional[_Mapping[str, str]] = ..., replace: bool = ...) -> None: ...

class SaveFileResponse(_message.Message):
    __slots__ = ("tensors",)
    TENSORS_FIELD_NUMBER: _ClassVar[int]
    tensors: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.Tensor]
    def __init__(self, tensors: _Optional[_Iterable[_Union[_tensor_pb2.Tensor, _Mapping]]] = ...) -> None: ...

class CallFunctionRequest(_message.Message):
    __slots__ = ("name", "args", "outputs", "replace", "if_versions")
    class OutputsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    class IfVersionsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    ARGS_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    REPLACE_FIELD_NUMBER: _ClassVar[int]
    IF_VERSIONS_FIELD_NUMBER: _ClassVar[int]
    name: str
    args: _struct_pb2.Struct
    outputs: _containers.ScalarMap[str, str]
    replace: bool
    if_versions: _containers.ScalarMap[str, int]
    def __init__(self, name: _Optional[str] = ..., args: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ..., outputs: _Optional[_Mapping[str, str]] = ..., replace: bool = ..., if_versions: _Optional[_Mapping[str, int]] = ...) -> None: ...

class CallFunctionResponse(_message.Message):
    __slots__ = ("results",)
    class ResultsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _tensor_pb2.Tensor
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ...) -> None: ...
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    results: _containers.MessageMap[str, _tensor_pb2.Tensor]
    def __init__(self, results: _Optional[_Mapping[str, _tensor_pb2.Tensor]] = ...) -> None: ...

class ListFunctionsRequest(_message.Message):
    __slots__ = ("page_token", "page_size")
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    page_token: str
    page_size: int
    def __init__(self, page_token: _Optional[str] = ..., page_size: _Optional[int] = ...) -> None: ...

class ListFunctionsResponse(_message.Message):
    __slots__ = ("functions", "next_page_token")
    FUNCTIONS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    functions: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.Function]
    next_page_token: str
    def __init__(self, functions: _Optional[_Iterable[_Union[_tensor_pb2.Function, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class DeleteFunctionRequest(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class DeleteFunctionResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...
