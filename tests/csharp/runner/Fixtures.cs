using System.Text.Json;
using System.Text.Json.Nodes;

static class Fixtures
{
    private static readonly JsonNode s_facts = JsonNode.Parse(File.ReadAllText(Environment.GetCommandLineArgs()[1]))!;
    private static readonly Lazy<Model> s_model = new(() => new Model(Folder));
    private static readonly Lazy<Tokenizer> s_tokenizer = new(() => new Tokenizer(TinyModel));

    /// <summary>A random two-layer model, with SmolLM2's tokenizer.</summary>
    public static string Folder => Fact<string>("tiny");
    public static Model TinyModel => s_model.Value;
    public static Tokenizer TinyTokenizer => s_tokenizer.Value;

    /// <summary>A text in several scripts, its tokens, and those with GenAI's greedy continuation.</summary>
    public static string Text => Fact<string>("text");
    public static int[] Prompt => Fact<int[]>("prompt");
    public static int[] Continued => Fact<int[]>("continued");

    public static T Fact<T>(string name) => s_facts[name].Deserialize<T>()!;

    public static GeneratorParams Params(Model? model = null, int? maxLength = null)
    {
        var parameters = new GeneratorParams(model ?? TinyModel);
        parameters.SetSearchOption("max_length", maxLength ?? Continued.Length);
        return parameters;
    }

    public static Generator Prompted(Model? model = null, int? maxLength = null)
    {
        using GeneratorParams parameters = Params(model, maxLength);
        var generator = new Generator(model ?? TinyModel, parameters);
        generator.AppendTokens(Prompt);
        return generator;
    }

    /// <summary>Its model opens a tool call and never closes it, so the first piece never comes.</summary>
    public static Tokenmill.Chat Rambler() => new(Fact<string>("rambler"), new() { Tools = [new("天気", "", "{}")] });

    public static int[] Finish(Generator generator)
    {
        while (!generator.IsDone())
        {
            generator.GenerateNextToken();
        }
        return generator.GetSequence(0).ToArray();
    }

    /// <summary>Finalizes what is unreachable, frees what that lets go, and moves what is not pinned.</summary>
    public static void Collect()
    {
        for (int round = 0; round < 2; round++)
        {
            GC.Collect(2, GCCollectionMode.Aggressive, blocking: true, compacting: true);
            GC.WaitForPendingFinalizers();
        }
    }
}
