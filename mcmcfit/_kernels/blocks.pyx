"""Samplers of whole blocks: a sweep of the user's own conditionals, and exact conjugate draws."""

cimport cython
cimport numpy as cnp
from cpython.float cimport PyFloat_CheckExact
from cpython.long cimport PyLong_CheckExact
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.math cimport INFINITY, exp, isfinite
from libc.string cimport memcpy

from mcmcfit._kernels.dirichlet cimport log_gamma_variate, normalise_logs
from mcmcfit._kernels.kernel cimport Kernel
from mcmcfit._kernels.target cimport TargetKernel
from mcmcfit._kernels.variates cimport bitgen_t, normal

import reprlib
from types import MappingProxyType

import numpy as np

from mcmcfit._errors import InputError
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.density import Density
from mcmcfit._kernels.walk import Slice, Walk

cnp.import_array()

VALUE = "value:"  # begins the name of a block's array in a chain's state


@cython.final
cdef class Block:
    """A named value of fixed shape, and its place among the numbers of one sweep."""

    cdef str name
    cdef tuple shape
    cdef Py_ssize_t size
    cdef double* numbers

    cdef take(self, value):
        """Check a new value and note its numbers. Return it as a Python scalar or an array."""
        cdef Py_ssize_t i
        if not self.shape and (PyFloat_CheckExact(value) or PyLong_CheckExact(value)):
            self.numbers[0] = value
        else:
            array = np.asarray(value)
            if array.shape != self.shape and array.size == self.size == 1:
                array = array.reshape(self.shape)
            if array.shape != self.shape or array.dtype.kind not in "fiub":
                raise InputError(f"{self.name!r} must be numbers of shape {self.shape} in every "
                                 f"sweep, but came out as {reprlib.repr(value)}.")
            floats = cnp.PyArray_FROM_OTF(
                array, cnp.NPY_DOUBLE, cnp.NPY_ARRAY_IN_ARRAY | cnp.NPY_ARRAY_FORCECAST)
            memcpy(self.numbers, cnp.PyArray_DATA(floats), self.size * sizeof(double))
            value = array if self.shape else array.item()
        for i in range(self.size):
            if not isfinite(self.numbers[i]):
                raise InputError(f"{self.name!r} came out as {reprlib.repr(value)}, which is not "
                                 "finite. Check its function, and that the posterior is proper.")
        return value


@cython.final
cdef class Gibbs(Kernel):
    """`steps` holds (names, function, method, scale) and `records` holds (name, function).

    With method "draw", function(state, rng) draws the named blocks. With "metropolis" or "slice",
    function(value, state) is one block's log density, and `scale` a first guess at its spread.
    `shapes` has every block and record, and a draw is the first `width` of their numbers.
    """

    cdef dict values, blocks
    cdef list steps, records, moves
    cdef object view, generator
    cdef bitgen_t* bits
    cdef double* numbers

    def __init__(self, state, /, *, steps, records, shapes, Py_ssize_t width):
        cdef Block block
        cdef Py_ssize_t total = sum([int(np.prod(shape)) for shape in shapes.values()]), used = 0
        if width > total:
            raise ValueError("a draw cannot be wider than the blocks")
        self.width, self.numbers = width, self.scratch(total)
        self.values, self.blocks, self.moves = {}, {}, []
        self.view = MappingProxyType(self.values)
        for name, shape in shapes.items():
            self.blocks[name] = block = Block()
            block.name, block.shape, block.size = name, tuple(shape), np.prod(shape, dtype=int)
            block.numbers = self.numbers + used
            used += block.size
        self.records = [(self.blocks[name], function) for name, function in records]
        self.steps = [
            (tuple([self.blocks[name] for name in names]),
             function if method == "draw" else self._move(names[0], function, method, scale))
            for names, function, method, scale in steps]

    def _move(self, name, function, method, scale):
        """A general sampler of one block, whose arrays join the chain's under the block's name."""
        cdef Block block = self.blocks[name]
        cdef TargetKernel move
        shape, prefix = block.shape, f"move:{name}:"
        target = Blueprint(
            Density, dim=block.size, form="python" if shape else "scalar", args=(self.view,),
            function=function if len(shape) < 2 else lambda x, s: function(x.reshape(shape), s),
            label=f"the log density of {name!r}")
        own = {key.removeprefix(prefix): array for key, array in self.state.items()
               if key.startswith(prefix)} | {"tally": self.state["tally"], "density": np.zeros(1)}
        if method == "slice":
            move = Slice(own, target=target, widths=np.full(block.size, scale))
        else:
            move = Walk(own, target=target, root=scale * np.eye(block.size),
                        tunes="shape" if block.size > 1 else "scale")
        self.state.update({prefix + key: array for key, array in own.items() if key != "tally"})
        self.moves.append(move)
        return move

    def advance(self, bit_generator, out, **sweeps):
        """The chain's stream is locked while it runs, so the user's functions draw on a twin."""
        for key, array in self.state.items():
            if key.startswith(VALUE):
                self.values[key.removeprefix(VALUE)] = array.copy() if array.ndim else array.item()
        twin = type(bit_generator)(0)
        twin.state = bit_generator.state
        self.generator = np.random.Generator(twin)
        self.bits = <bitgen_t*>PyCapsule_GetPointer(twin.capsule, "BitGenerator")
        Kernel.advance(self, bit_generator, out, **sweeps)
        bit_generator.state = twin.state
        self.state.update({VALUE + name: np.array(value) for name, value in self.values.items()})

    cdef int step(self, bitgen_t* rng) except -1 nogil:
        with gil:
            self.sweep()
        return 0

    cdef int sweep(self) except -1:
        cdef Block block = None
        cdef tuple drawn
        try:
            for drawn, function in self.steps:
                block = drawn[0]
                if isinstance(function, TargetKernel):
                    self.values[block.name] = self.stepped(block, function)
                elif len(drawn) == 1:
                    self.values[block.name] = block.take(function(self.view, self.generator))
                else:
                    values = function(self.view, self.generator)
                    for block, value in zip(drawn, values, strict=True):
                        self.values[block.name] = block.take(value)
            if not self.tuning:
                for block, function in self.records:
                    block.take(function(self.view))
        except Exception as error:
            error.add_note(describe(block.name, self.values))
            raise
        return 0

    cdef stepped(self, Block block, TargetKernel move):
        block.take(self.values[block.name])
        memcpy(move.position, block.numbers, block.size * sizeof(double))
        move.target.log_densities(move.position, 1, move.density)
        if move.density[0] == -INFINITY:
            raise InputError(f"The log density of {block.name!r} is -inf at its current value. "
                             "Start inside its support, and check that no other step leaves it.")
        move.tuning = self.tuning
        for _ in range(repeats(move)):
            move.step(self.bits)
        memcpy(block.numbers, move.position, block.size * sizeof(double))
        if not block.shape:
            return block.numbers[0]
        array = np.empty(block.shape)
        memcpy(cnp.PyArray_DATA(array), block.numbers, block.size * sizeof(double))
        return array

    cdef int adapt(self, Py_ssize_t sweep, Py_ssize_t burnin) except -1 nogil:
        with gil:
            for move in self.moves:
                (<Kernel>move).adapt(sweep * repeats(move), burnin * repeats(move))
        return 0

    cdef void record(self, double* row) noexcept nogil:
        memcpy(row, self.numbers, self.width * sizeof(double))


cdef Py_ssize_t repeats(TargetKernel move) except -1:
    """A walk's steps shrink as its block grows, so it takes more of them in a sweep."""
    return move.dim if isinstance(move, Walk) else 1


def describe(name, values):
    """The note on an exception from one of the user's functions."""
    with np.printoptions(threshold=12):
        return f"Raised while working out {name!r} from the state {dict(values)}."


@cython.final
cdef class Conjugate(Kernel):
    """Independent draws: "normal" (mean, sd), "gamma" (shape, rate) or "dirichlet" (shapes).

    A beta draw is the first number of a Dirichlet one.
    """

    cdef bint is_normal, is_gamma
    cdef Py_ssize_t count
    cdef const double* parameters
    cdef double* draw

    def __init__(self, state, /, *, family, parameters, Py_ssize_t width):
        self.is_normal, self.is_gamma = family == "normal", family == "gamma"
        self.count, self.width = len(parameters), width
        if self.count < max(width, 2):
            raise ValueError("too few parameters")
        self.parameters, self.draw = self.bind(parameters, self.count), self.scratch(self.count)

    cdef int step(self, bitgen_t* rng) except -1 nogil:
        cdef Py_ssize_t j
        if self.is_normal:
            self.draw[0] = self.parameters[0] + self.parameters[1] * normal(rng)
        elif self.is_gamma:
            self.draw[0] = exp(log_gamma_variate(rng, self.parameters[0])) / self.parameters[1]
        else:
            for j in range(self.count):
                self.draw[j] = log_gamma_variate(rng, self.parameters[j])
            normalise_logs(self.draw, self.count, 1)
            for j in range(self.width):
                self.draw[j] = exp(self.draw[j])
        return 0

    cdef void record(self, double* row) noexcept nogil:
        memcpy(row, self.draw, self.width * sizeof(double))
