// Generates a whole text, then prints it. The argument is the model.

using System.Diagnostics;
using Microsoft.ML.OnnxRuntimeGenAI;

using var model = new Model(args[0]);
using var tokenizer = new Tokenizer(model);
using Sequences prompt = tokenizer.Encode("Once upon a time");

using var generatorParams = new GeneratorParams(model);
generatorParams.SetSearchOption("max_length", 200);
// This has no effect unless do_sample is on, here or in the model's config.
generatorParams.SetSearchOption("temperature", 0.7);

using var generator = new Generator(model, generatorParams);
generator.AppendTokenSequences(prompt);

var watch = Stopwatch.StartNew();
while (!generator.IsDone())
{
    generator.GenerateNextToken();
}
double seconds = watch.Elapsed.TotalSeconds;

ReadOnlySpan<int> tokens = generator.GetSequence(0);
Console.WriteLine("Output:");
Console.WriteLine(tokenizer.Decode(tokens));
Console.WriteLine($"Tokens: {tokens.Length} Time: {seconds:0.00} Tokens per second: {tokens.Length / seconds:0.00}");
