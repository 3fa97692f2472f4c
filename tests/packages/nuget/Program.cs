// An application of GenAI 0.5. It prints its text, then each library that the process has mapped.

using System;
using System.IO;
using System.Linq;
using Microsoft.ML.OnnxRuntimeGenAI;

using var model = new Model(args[0]);
using var tokenizer = new Tokenizer(model);
using var parameters = new GeneratorParams(model);
parameters.SetSearchOption("max_length", 8);
parameters.SetInputSequences(tokenizer.Encode("one, two, three,"));
Console.WriteLine(tokenizer.Decode(model.Generate(parameters)[0]).ReplaceLineEndings(" "));
Console.WriteLine(new Tensor(IntPtr.Zero, [7], ElementType.float32).Shape()[0]);

foreach (string line in File.ReadLines("/proc/self/maps").Where(line => line.Contains(".so")))
{
    Console.WriteLine(line[line.IndexOf('/')..]);
}
