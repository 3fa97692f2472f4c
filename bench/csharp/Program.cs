// Times a model through the C# assembly, as worker.py does through Python.
// Usage: Worker FOLDER THREADS. Each line of input is a JSON request, and gets a line of JSON back.

using System.Diagnostics;
using System.Text.Json;
using System.Text.Json.Nodes;
using Microsoft.ML.OnnxRuntimeGenAI;

using var config = new Config(args[0]);
config.Overlay($$"""{"model": {"decoder": {"session_options": {"intra_op_num_threads": {{args[1]}} } } } }""");
using var model = new Model(config);
Console.WriteLine(JsonSerializer.Serialize(File.ReadAllText("/proc/self/maps").Contains("libtokenmill")));

while (Console.ReadLine() is string line)
{
    JsonNode request = JsonNode.Parse(line)!;
    JsonObject options = request["options"]!.AsObject();
    JsonObject figures = Measure((int)request["prompt"]!, (int)request["new"]!, (int)request["seed"]!, options);
    Console.WriteLine(figures.ToJsonString());
}

JsonObject Measure(int prompt, int steps, int seed, JsonObject options)
{
    using var parameters = new GeneratorParams(model);
    parameters.SetSearchOption("max_length", prompt + steps + 1);
    // This keeps the end-of-sequence token from cutting a run short.
    parameters.SetSearchOption("min_length", prompt + steps + 1);
    parameters.SetSearchOption("do_sample", false);
    foreach (var (name, value) in options)
    {
        if (value!.GetValueKind() == JsonValueKind.Number)
        {
            parameters.SetSearchOption(name, (double)value);
        }
        else
        {
            parameters.SetSearchOption(name, (bool)value);
        }
    }
    int rows = (int)parameters.GetSearchNumber("batch_size");
    var random = new Random(seed);
    int[] tokens = [.. Enumerable.Range(0, rows * prompt).Select(_ => random.Next(100, 30000))];

    var watch = Stopwatch.StartNew();
    using var generator = new Generator(model, parameters);
    double created = watch.Elapsed.TotalSeconds;
    generator.AppendTokens(tokens);
    generator.GenerateNextToken();
    double prefilled = watch.Elapsed.TotalSeconds;
    for (int step = 0; step < steps; step++)
    {
        generator.GenerateNextToken();
    }
    double end = watch.Elapsed.TotalSeconds;
    return new JsonObject
    {
        ["prefill"] = rows * prompt / (prefilled - created),
        ["decode"] = rows * steps / (end - prefilled),
        ["seconds"] = end,
        ["peak_bytes"] = Process.GetCurrentProcess().PeakWorkingSet64,
    };
}
