"""TensorRT as far as a machine with no GPU can have it.

Building goes to the real TensorRT-RTX. Running is played by ONNX Runtime, through the addresses that were bound.
Every use of the module, and of the objects that it hands out, is recorded.
"""

import ctypes
from functools import lru_cache

import numpy as np

from hdrtv.models.runtime import cpu_session

session_of = lru_cache(32)(cpu_session)  # A session keeps nothing from one run to the next.


class Spy:
    """Records (class, attribute, argument types), with None for the types where an attribute is only read."""

    def __init__(self, target, uses, name=None):
        vars(self).update(_target=target, _uses=uses, _name=name or type(target).__name__)

    def __getattr__(self, attribute):
        value = getattr(self._target, attribute)
        if attribute.startswith("__"):
            return value
        self._uses.add((self._name, attribute, None))
        if attribute == "ILogger" or not callable(value):  # ILogger is subclassed, so it must be the real class.
            return value
        return Spy(value, self._uses, attribute) if hasattr(value, "__members__") else self._recording(attribute, value)

    def _recording(self, attribute, function):
        def call(*arguments):
            arguments = [each._target if isinstance(each, Spy) else each for each in arguments]
            kinds = tuple("ILogger" if hasattr(each, "log") else type(each).__name__ for each in arguments)
            self._uses.add((self._name, attribute, kinds))
            result = function(*arguments)
            opaque = type(result).__name__ in (
                "bool",
                "NoneType",
                "bytes",
                "tuple",
                "DataType",
                "IHostMemory",
                "ParserError",
            )
            return result if opaque else Spy(result, self._uses)

        return call


class Double:
    def __init__(self, real):
        self.real, self.uses, self.builds, self.graphs = real, set(), 0, {}
        self.module = Spy(self, self.uses, "module")
        self.__name__, self.__version__ = real.__name__, real.__version__

    def __getattr__(self, attribute):
        return getattr(self.real, attribute)

    def remember(self, build):
        """Wrap Library.build, to know which graph each engine came from."""

        def remembering(library, onnx, shapes):
            engine = build(library, onnx, shapes)
            self.builds += 1
            self.graphs[engine] = onnx
            return engine

        return remembering

    def Runtime(self, logger):
        return Runtime(self)


class Runtime:
    def __init__(self, double):
        self.double = double

    def deserialize_cuda_engine(self, engine):
        return ICudaEngine(session_of(self.double.graphs[engine]), self.double.real.DataType)


class ICudaEngine:
    def __init__(self, session, data_type):
        self.session, self.data_type = session, data_type
        self.types = {
            each.name: np.uint8 if each.type == "tensor(uint8)" else np.float32
            for each in (*session.get_inputs(), *session.get_outputs())
        }

    def get_tensor_dtype(self, name):
        return self.data_type.UINT8 if self.types[name] is np.uint8 else self.data_type.FLOAT

    def create_execution_context(self):
        return IExecutionContext(self.session, self.types)


class IExecutionContext:
    def __init__(self, session, types):
        self.session, self.types, self.shapes, self.addresses = session, types, {}, {}

    def set_input_shape(self, name, shape):
        self.shapes[name] = shape
        return name in self.types

    def get_tensor_shape(self, name):
        if name not in self.shapes:
            inputs = self.session.get_inputs()
            results = self.session.run(
                None, {each.name: np.zeros(self.shapes[each.name], self.types[each.name]) for each in inputs}
            )
            self.shapes |= {
                each.name: made.shape for each, made in zip(self.session.get_outputs(), results, strict=True)
            }
        return self.shapes[name]

    def set_tensor_address(self, name, address):
        self.addresses[name] = address
        return name in self.types and address % 64 == 0  # A slice of a tensor may break TensorRT's alignment.

    def execute_async_v3(self, stream):
        def bound(name):
            element = np.ctypeslib.as_ctypes_type(self.types[name])
            return np.ctypeslib.as_array(ctypes.cast(self.addresses[name], ctypes.POINTER(element)), self.shapes[name])

        results = self.session.run(None, {each.name: bound(each.name) for each in self.session.get_inputs()})
        for output, result in zip(self.session.get_outputs(), results, strict=True):
            bound(output.name)[:] = result
        return True
