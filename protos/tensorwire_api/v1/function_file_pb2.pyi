from tensorwire_api.v1 import session_pb2 as _session_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class FunctionFile(_message.Message):
    __slots__ = ("header", "variants", "storages", "views")
    HEADER_FIELD_NUMBER: _ClassVar[int]
    VARIANTS_FIELD_NUMBER: _ClassVar[int]
    STORAGES_FIELD_NUMBER: _ClassVar[int]
    VIEWS_FIELD_NUMBER: _ClassVar[int]
    header: _session_pb2.FunctionHeader
    variants: _containers.RepeatedCompositeFieldContainer[StoredVariant]
    storages: _containers.RepeatedCompositeFieldContainer[_session_pb2.Contents]
    views: _containers.RepeatedCompositeFieldContainer[StoredView]
    def __init__(self, header: _Optional[_Union[_session_pb2.FunctionHeader, _Mapping]] = ..., variants: _Optional[_Iterable[_Union[StoredVariant, _Mapping]]] = ..., storages: _Optional[_Iterable[_Union[_session_pb2.Contents, _Mapping]]] = ..., views: _Optional[_Iterable[_Union[StoredView, _Mapping]]] = ...) -> None: ...

class StoredVariant(_message.Message):
    __slots__ = ("parts", "closed_over", "seeds")
    PARTS_FIELD_NUMBER: _ClassVar[int]
    CLOSED_OVER_FIELD_NUMBER: _ClassVar[int]
    SEEDS_FIELD_NUMBER: _ClassVar[int]
    parts: _containers.RepeatedCompositeFieldContainer[_session_pb2.FunctionPart]
    closed_over: _containers.RepeatedScalarFieldContainer[int]
    seeds: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, parts: _Optional[_Iterable[_Union[_session_pb2.FunctionPart, _Mapping]]] = ..., closed_over: _Optional[_Iterable[int]] = ..., seeds: _Optional[_Iterable[int]] = ...) -> None: ...

class StoredView(_message.Message):
    __slots__ = ("storage", "offset", "layout")
    STORAGE_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    LAYOUT_FIELD_NUMBER: _ClassVar[int]
    storage: int
    offset: int
    layout: _session_pb2.Contents
    def __init__(self, storage: _Optional[int] = ..., offset: _Optional[int] = ..., layout: _Optional[_Union[_session_pb2.Contents, _Mapping]] = ...) -> None: ...
