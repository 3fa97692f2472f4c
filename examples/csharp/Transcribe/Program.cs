// Prints a recording's speech, with times. The arguments are the model and the file.

using var transcriber = new Tokenmill.Transcriber(args[0]);
using var transcription = transcriber.Transcribe(args[1]);
await foreach (var (start, end, text) in transcription)
{
    Console.WriteLine($"{start.TotalSeconds} to {end.TotalSeconds}:{text}");
}
