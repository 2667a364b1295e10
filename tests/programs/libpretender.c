// Has CPython's symbols, and nothing behind them. PRETEND_VERSION says which version it claims.
#include <stdlib.h>

unsigned long Py_Version, PyCode_Type[64], _PyRuntime[128];

void PyEval_EvalCode(void) {}

__attribute__((constructor)) static void pretend(void) {
    Py_Version = strtoul(getenv("PRETEND_VERSION"), NULL, 16);
    // The size of a code object in 3.11, then lists that lead round in a circle or to no memory.
    PyCode_Type[4] = 184;
    for (int i = 0; i < 128; i++) _PyRuntime[i] = (unsigned long)_PyRuntime;
    _PyRuntime[0] = 8;
}
