"""Prints a recording's speech, with times. Usage: transcribe.py MODEL FILE."""

import sys

import tokenmill

for segment in tokenmill.Transcriber(sys.argv[1]).transcribe(sys.argv[2]):
    print(f"{segment.start:g} to {segment.end:g}:{segment.text}")
