// Continues each line of input, rewinding in between so that the system prompt runs only once.
// The argument is the model. It applies no chat template: the Chat example does.

using Microsoft.ML.OnnxRuntimeGenAI;

using var model = new Model(args[0]);
using var tokenizer = new Tokenizer(model);
using TokenizerStream stream = tokenizer.CreateStream();
using var generatorParams = new GeneratorParams(model);
using var generator = new Generator(model, generatorParams);

generator.AppendTokenSequences(tokenizer.Encode("You are a helpful AI assistant."));
ulong systemLength = generator.TokenCount();

while (true)
{
    Console.Write("User: ");
    string? line = Console.ReadLine();
    if (line is null or "quit()")
    {
        break;
    }
    if (line.Length == 0)
    {
        continue;
    }
    generator.AppendTokenSequences(tokenizer.Encode(line));

    Console.Write("Assistant: ");
    while (!generator.IsDone())
    {
        generator.GenerateNextToken();
        Console.Write(stream.Decode(generator.GetNextTokens()[0]));
    }
    Console.WriteLine();
    generator.RewindTo(systemLength);
}
