"""A design, laid out for the likelihoods' vector loops."""

cimport cython

from mcmcfit._kernels.linalg cimport LANES

import weakref

import numpy as np

from mcmcfit._kernels.kernel import aligned_zeros

PANEL_ROWS = PANEL
# The copies in use, by the id of their originals, so that chains share them and the cache.
_float_copies = weakref.WeakValueDictionary()


@cython.final
cdef class Panels(Part):
    """A design cut into panels of (column, row), with zero weights after the last of its `rows`.

    The first `plain` rows have weight 1.
    """

    def __init__(self, state, /, *, design, offset, weight, response, Py_ssize_t rows,
                 Py_ssize_t plain):
        count, self.columns, self.height = np.shape(design)
        if self.height > PANEL or self.height % (2 * LANES) or rows > count * self.height:
            raise ValueError("the panels do not fit their rows")
        self.rows, self.plain = rows, plain
        self.arrays = design, offset, weight, response
        self.design = self.bind(design, design.size)
        self.offset = self.bind(offset, count * self.height)
        self.weight = self.bind(weight, count * self.height)
        self.response = self.offset if response is None else self.bind(response, len(offset))

    cdef int make_floats(self) except -1:
        cdef const float* copies[4]
        for i, array in enumerate(self.arrays):
            array = self.arrays[1] if array is None else array
            copy = _float_copies.get(id(array))
            if copy is None:
                copy = aligned_zeros(array.size, np.float32)
                copy[:] = array.ravel()
                _float_copies[id(array)] = copy
            copies[i] = self.bind_floats(copy, array.size)
        self.float_design, self.float_offset = copies[0], copies[1]
        self.float_weight, self.float_response = copies[2], copies[3]
        return 0

    cdef double* at(self, Py_ssize_t row) noexcept nogil:
        """A row's first column; the others follow at steps of `height`."""
        cdef Py_ssize_t within = row % self.height
        return <double*>self.design + (row - within) * self.columns + within
