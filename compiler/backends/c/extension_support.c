/* The fixed part of every extension module. postc appends the tables that describe the exports. */
#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <Python.h>
#include <numpy/arrayobject.h>
#include <numpy/ufuncobject.h>

typedef struct {
    const char *name;
    int type;
    int rank;             /* 0 for a scalar */
    const int64_t *shape; /* -1 where any extent will do */
    int keyword_only;
    int is_stored_to;
    const void *fallback; /* the bytes of the default value, or NULL */
} postc_parameter;

typedef struct {
    PyMethodDef method;
    int count;
    const postc_parameter *parameters;
    int result_type; /* NPY_VOID for None */
    void (*call)(__pp_array *args, void *result);
} postc_function;

typedef struct {
    const char *name, *doc, *signature;
    int inputs, outputs;
    char *types;
    PyUFuncGenericFunction loops[1];
    const int64_t *core_sizes; /* for each core dimension; -1 where any size will do */
} postc_ufunc;

/* Bool < integer < float < complex: a scalar converts up this order, and not down. */
static int postc_order(int type) {
    if (PyTypeNum_ISBOOL(type)) return 0;
    if (PyTypeNum_ISINTEGER(type)) return 1;
    return PyTypeNum_ISFLOAT(type) ? 2 : PyTypeNum_ISCOMPLEX(type) ? 3 : 4;
}

static PyObject *postc_scalar(const postc_parameter *parameter, PyObject *value) {
    if (!value) return PyArray_SimpleNewFromData(0, NULL, parameter->type, (void *)parameter->fallback);
    PyArrayObject *source = (PyArrayObject *)PyArray_FROM_O(value);
    if (!source) return NULL;
    int order = PyLong_CheckExact(value) ? 1 : postc_order(PyArray_TYPE(source));
    int converts = PyArray_NDIM(source) == 0 && order <= postc_order(parameter->type);
    Py_DECREF(source);
    if (!converts) return PyErr_Format(PyExc_TypeError, "argument '%s' is not a scalar of its type", parameter->name);
    return PyArray_FROM_OTF(value, parameter->type, NPY_ARRAY_FORCECAST | NPY_ARRAY_ALIGNED | NPY_ARRAY_ENSURECOPY);
}

/* Arrays never convert: the function may store to them. */
static PyObject *postc_array(const postc_parameter *parameter, PyObject *value) {
    PyArrayObject *array = (PyArrayObject *)value;
    if (!PyArray_Check(value) || !PyArray_EquivTypenums(PyArray_TYPE(array), parameter->type) || !PyArray_ISNOTSWAPPED(array))
        return PyErr_Format(PyExc_TypeError, "argument '%s' is not a NumPy array of its dtype", parameter->name);
    int fits = PyArray_NDIM(array) == parameter->rank;
    for (int axis = 0; fits && axis < parameter->rank; axis++)
        fits = parameter->shape[axis] < 0 || parameter->shape[axis] == PyArray_DIM(array, axis);
    if (!fits) return PyErr_Format(PyExc_ValueError, "argument '%s' has the wrong rank or shape", parameter->name);
    if (parameter->is_stored_to && PyArray_FailUnlessWriteable(array, parameter->name)) return NULL;
    return Py_NewRef(value);
}

/* Fills `bound` with a new reference for each parameter. */
static int postc_bind(const postc_function *function, PyObject *args, PyObject *keywords, PyObject **bound) {
    Py_ssize_t unused = PyTuple_GET_SIZE(args) + (keywords ? PyDict_Size(keywords) : 0);
    for (int index = 0; index < function->count; index++) {
        const postc_parameter *parameter = &function->parameters[index];
        PyObject *value = keywords ? PyDict_GetItemString(keywords, parameter->name) : NULL;
        if (index < PyTuple_GET_SIZE(args) && !parameter->keyword_only) value = PyTuple_GET_ITEM(args, index);
        if (!value && !parameter->fallback) {
            PyErr_Format(PyExc_TypeError, "argument '%s' of %s() is missing", parameter->name, function->method.ml_name);
            return 0;
        }
        unused -= value != NULL;
        bound[index] = parameter->rank ? postc_array(parameter, value) : postc_scalar(parameter, value);
        if (!bound[index]) return 0;
    }
    if (unused) PyErr_Format(PyExc_TypeError, "%s() got an unknown or repeated argument", function->method.ml_name);
    return !unused;
}

static PyObject *postc_call(PyObject *capsule, PyObject *args, PyObject *keywords) {
    const postc_function *function = PyCapsule_GetPointer(capsule, NULL);
    PyObject *bound[function->count + 1], *result = NULL;
    __pp_array views[function->count + 1];
    memset(bound, 0, sizeof bound);
    if (postc_bind(function, args, keywords, bound)) {
        for (int index = 0; index < function->count; index++) {
            PyArrayObject *array = (PyArrayObject *)bound[index];
            views[index] = (__pp_array){PyArray_DATA(array), PyArray_NDIM(array), (const int64_t *)PyArray_DIMS(array),
                                        (const int64_t *)PyArray_STRIDES(array), 0};
        }
        int returns = function->result_type != NPY_VOID;
        result = returns ? PyArray_SimpleNew(0, NULL, function->result_type) : Py_NewRef(Py_None);
        if (result) {
            void *into = returns ? PyArray_DATA((PyArrayObject *)result) : NULL;
            Py_BEGIN_ALLOW_THREADS
            function->call(views, into);
            Py_END_ALLOW_THREADS
            if (PyErr_Occurred()) Py_CLEAR(result);
            else if (returns) result = PyArray_Return((PyArrayObject *)result);
        }
    }
    for (int index = 0; index < function->count; index++) Py_XDECREF(bound[index]);
    return result;
}

static int postc_add(PyObject *module, const char *name, PyObject *value) {
    int status = PyModule_AddObjectRef(module, name, value);
    Py_XDECREF(value);
    return status;
}

static int postc_add_function(PyObject *module, postc_function *function) {
    PyObject *capsule = PyCapsule_New(function, NULL, NULL);
    PyObject *callable = capsule ? PyCFunction_New(&function->method, capsule) : NULL;
    Py_XDECREF(capsule);
    return postc_add(module, function->method.ml_name, callable);
}

static int postc_add_ufunc(PyObject *module, postc_ufunc *spec) {
    static void *no_data[1];
    PyObject *ufunc = PyUFunc_FromFuncAndDataAndSignature(spec->loops, no_data, spec->types, 1, spec->inputs,
                                                          spec->outputs, PyUFunc_None, spec->name, spec->doc, 0,
                                                          spec->signature);
    /* NumPy's default flags, less OVERLAP_ASSUME_ELEMENTWISE, so that an output that is also an input is copied. */
    for (int index = 0; ufunc && spec->signature && index < spec->outputs; index++)
        ((PyUFuncObject *)ufunc)->op_flags[spec->inputs + index] =
            NPY_ITER_READWRITE | NPY_ITER_ALIGNED | NPY_ITER_UPDATEIFCOPY | NPY_ITER_ALLOCATE | NPY_ITER_NO_SUBTYPE |
            NPY_ITER_NO_BROADCAST;
    /* NumPy checks a frozen dimension, and allocates outputs by it. */
    for (int index = 0; ufunc && index < ((PyUFuncObject *)ufunc)->core_num_dim_ix; index++) {
        if (spec->core_sizes[index] < 0) continue;
        ((PyUFuncObject *)ufunc)->core_dim_sizes[index] = spec->core_sizes[index];
        ((PyUFuncObject *)ufunc)->core_dim_flags[index] &= ~UFUNC_CORE_DIM_SIZE_INFERRED;
    }
    return postc_add(module, spec->name, ufunc);
}
