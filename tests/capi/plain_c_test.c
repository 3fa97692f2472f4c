// The C headers compile as C99, and a failure reaches a C program as a result.

#include <stdio.h>
#include <string.h>

#include "ort_genai_c.h"
#include "tokenmill_c.h"

int main(void) {
  OgaModel* model = NULL;
  OgaResult* result = OgaCreateModel("no such folder", &model);
  const char* message = result == NULL ? "no error" : OgaResultGetError(result);
  const bool passed = model == NULL && strstr(message, "no such folder") != NULL;
  printf("Tokenmill %s: %s\n", TokenmillVersion(), message);
  OgaDestroyResult(result);
  return passed ? 0 : 1;
}
