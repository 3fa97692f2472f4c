// Prints a text as it is generated. The argument is the model.

using System.Diagnostics;
using Microsoft.ML.OnnxRuntimeGenAI;

using var model = new Model(args[0]);
using var tokenizer = new Tokenizer(model);
using TokenizerStream stream = tokenizer.CreateStream();
using Sequences prompt = tokenizer.Encode("Once upon a time");

using var generatorParams = new GeneratorParams(model);
generatorParams.SetSearchOption("max_length", 200);

using var generator = new Generator(model, generatorParams);
generator.AppendTokenSequences(prompt);

Console.Write("Output: ");
var watch = Stopwatch.StartNew();
while (!generator.IsDone())
{
    generator.GenerateNextToken();
    Console.Write(stream.Decode(generator.GetNextTokens()[0]));
}
Console.WriteLine();
Console.WriteLine($"Tokens: {generator.TokenCount()} Time: {watch.Elapsed.TotalSeconds:0.00}");
