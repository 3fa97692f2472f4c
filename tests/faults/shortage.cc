#include "faults/shortage.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/mman.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <new>

// NOLINTBEGIN(bugprone-reserved-identifier, readability-*)

// The allocator's other names. Looking them up would allocate.
#ifdef TOKENMILL_SANITIZED
#define REAL(name) __interceptor_##name
#else
#define REAL(name) __libc_##name
#endif
extern "C" {
void* REAL(malloc)(size_t size);
void* REAL(calloc)(size_t count, size_t size);
void* REAL(realloc)(void* block, size_t size);
void* REAL(memalign)(size_t alignment, size_t size);
void REAL(free)(void* block);
}

namespace faults {
namespace {

constinit std::atomic<bool> is_short = false;
constinit std::atomic<bool> stays_short = false;
constinit std::atomic<int64_t> countdown = 0;
constinit std::atomic<bool> refuses_threads = false;
constinit std::atomic<size_t> threads_refused = 0;
constinit std::atomic<int64_t> blocks = 0;
constinit std::atomic<int64_t> bytes_mapped = 0;

bool refuse() {
  if (!is_short) return false;
  const int64_t left = countdown--;
  if (left > 0 || (left < 0 && !stays_short)) return false;
  errno = ENOMEM;
  return true;
}

void* counted(void* block) {
  blocks += block != nullptr;
  return block;
}

template <class Function>
Function* next(Function*, const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

Shortage::Shortage(int64_t granted, Lasting lasting) {
  countdown = granted;
  stays_short = lasting == Lasting::kFromThenOn;
  is_short = true;
}

Shortage::~Shortage() { is_short = false; }
int64_t Shortage::still_granted() { return countdown; }

NoNewThreads::NoNewThreads() {
  threads_refused = 0;
  refuses_threads = true;
}

NoNewThreads::~NoNewThreads() { refuses_threads = false; }
size_t NoNewThreads::refused() { return threads_refused; }

int64_t live_blocks() { return blocks; }
int64_t mapped_bytes() { return bytes_mapped; }

}  // namespace faults

using namespace faults;

#pragma GCC visibility push(default)
extern "C" {

void* malloc(size_t size) noexcept { return refuse() ? nullptr : counted(REAL(malloc)(size)); }

void* calloc(size_t count, size_t size) noexcept {
  return refuse() ? nullptr : counted(REAL(calloc)(count, size));
}

void* realloc(void* block, size_t size) noexcept {
  if (block == nullptr) return malloc(size);
  return refuse() ? nullptr : REAL(realloc)(block, size);
}

void* aligned_alloc(size_t alignment, size_t size) noexcept {
  return refuse() ? nullptr : counted(REAL(memalign)(alignment, size));
}

int posix_memalign(void** block, size_t alignment, size_t size) noexcept {
  *block = aligned_alloc(alignment, size);
  return *block == nullptr ? ENOMEM : 0;
}

void free(void* block) noexcept {
  blocks -= block != nullptr;
  REAL(free)(block);
}

void* mmap(void* hint, size_t size, int protection, int flags, int file, off_t offset) noexcept {
  if (refuse()) return MAP_FAILED;
  void* start = next(mmap, "mmap")(hint, size, protection, flags, file, offset);
  if (start != MAP_FAILED) bytes_mapped += static_cast<int64_t>(size);
  return start;
}

void* mmap64(void* hint, size_t size, int protection, int flags, int file, off_t offset) noexcept {
  return mmap(hint, size, protection, flags, file, offset);
}

int munmap(void* start, size_t size) noexcept {
  bytes_mapped -= static_cast<int64_t>(size);
  return next(munmap, "munmap")(start, size);
}

int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*run)(void*),
                   void* argument) noexcept {
  if (refuses_threads || refuse()) {
    ++threads_refused;
    return EAGAIN;
  }
  return next(pthread_create, "pthread_create")(thread, attributes, run, argument);
}

}  // extern "C"

// A sanitizer's own realpath and operators do not call malloc.
#ifdef TOKENMILL_SANITIZED
extern "C" char* realpath(const char* path, char* buffer) noexcept {
  char* real = next(realpath, "realpath")(path, buffer);
  return buffer != nullptr ? real : static_cast<char*>(counted(real));
}

namespace {

void* or_throw(void* block) { return block != nullptr ? block : throw std::bad_alloc(); }

}  // namespace

#define REPLACE(NEW, DELETE)                                                               \
  void* operator NEW(size_t size) { return or_throw(malloc(size)); }                       \
  void* operator NEW(size_t size, const std::nothrow_t&) noexcept { return malloc(size); } \
  void* operator NEW(size_t size, std::align_val_t alignment) {                            \
    return or_throw(aligned_alloc(static_cast<size_t>(alignment), size));                  \
  }                                                                                        \
  void operator DELETE(void* block) noexcept { free(block); }                              \
  void operator DELETE(void* block, size_t) noexcept { free(block); }                      \
  void operator DELETE(void* block, const std::nothrow_t&) noexcept { free(block); }       \
  void operator DELETE(void* block, std::align_val_t) noexcept { free(block); }            \
  void operator DELETE(void* block, size_t, std::align_val_t) noexcept { free(block); }

REPLACE(new, delete)
REPLACE(new[], delete[])
#endif
#pragma GCC visibility pop

// NOLINTEND(bugprone-reserved-identifier, readability-*)
