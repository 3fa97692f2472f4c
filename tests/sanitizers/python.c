// Python, linked to the sanitizer's runtime, which must be in a process from its start. Preloading
// that would also put it into every compiler, browser and other tool that a test starts.

#include <Python.h>

// Python and its modules do not free all that they hold at exit.
const char* __asan_default_options(void) { return "detect_leaks=0"; }
// Python reuses an object's memory without freeing it, so a mutex would inherit another's order.
const char* __tsan_default_options(void) { return "detect_deadlocks=0"; }

int main(int argc, char** argv) { return Py_BytesMain(argc, argv); }
