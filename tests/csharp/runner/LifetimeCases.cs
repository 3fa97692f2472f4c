using System.Reflection;
using System.Runtime.CompilerServices;

// Each of these has a process to itself, which must then exit with code 0.
static class LifetimeCases
{
    public static void NothingIsDisposedAndGarbageIsCollectedAtEachToken()
    {
        Generator generator = Prompted(new Model(Folder));
        TokenizerStream stream = new Tokenizer(Folder).CreateStream();
        string text = string.Concat(Prompt.Select(stream.Decode));
        while (!generator.IsDone())
        {
            Collect();
            generator.GenerateNextToken();
            text += stream.Decode(generator.GetNextTokens()[0]);
        }
        Same(generator.GetSequence(0), Continued);
        Equal(text, TinyTokenizer.Decode(Continued));
    }

    public static void SpansOutliveTheirOwners()
    {
        ReadOnlySpan<int> encoded = TinyTokenizer.Encode(Text)[0];
        ReadOnlySpan<int> ends = Forgotten(new Tokenizer(Folder), out WeakReference tokenizer).GetEosTokenIds();
        ReadOnlySpan<int> sequence = Forgotten(Prompted(), out WeakReference generator).GetSequence(0);
        ReadOnlySpan<int> next = Prompted().GetNextTokens();
        ReadOnlySpan<float> logits = Forgotten(Prompted().GetLogits(), out WeakReference tensor).GetData<float>();
        Collect();
        True(!tokenizer.IsAlive && !generator.IsAlive && !tensor.IsAlive);
        Same(encoded, Prompt);
        Same(ends, [2]);
        Same(sequence, Prompt);
        Same(next, Prompt[^1..]);
        Close(logits[..64], Fact<float[]>("logits"));
    }

    public static void ObjectsAreDisposedInAnyOrderAndTwice()
    {
        var random = new Random(1);
        for (int round = 0; round < 6; round++)
        {
            IDisposable[] objects = OneOfEach();
            Generator? generator = objects.OfType<Generator>().Single();
            random.Shuffle(objects);
            foreach (IDisposable each in objects)
            {
                each.Dispose();
                each.Dispose();
                generator = each == generator ? null : generator;
                generator?.GenerateNextToken();
                True(generator is null || Continued.AsSpan().StartsWith(generator.GetSequence(0)));
            }
        }
    }

    public static void EveryMemberOfADisposedObjectThrows()
    {
        IDisposable[] living = [.. OneOfEach(), Images.Load([Fact<string>("picture")])];
        object? Argument(ParameterInfo parameter) => parameter.ParameterType switch
        {
            var type when type == typeof(string) => "x",
            var type when type == typeof(Tokenmill.ToolCall) => new Tokenmill.ToolCall("", "", ""),
            var type when type == typeof(Dictionary<string, string>) => new Dictionary<string, string>(),
            { IsArray: true } type => Array.CreateInstance(type.GetElementType()!, 0),
            var type => living.FirstOrDefault(type.IsInstanceOfType), // null is the default of a value too
        };

        int calls = 0;
        IDisposable[] disposed = OneOfEach();
        foreach (IDisposable each in disposed)
        {
            each.Dispose();
            var declared = BindingFlags.Public | BindingFlags.Instance | BindingFlags.DeclaredOnly;
            foreach (MethodInfo member in each.GetType().GetMethods(declared))
            {
                // Reflection cannot pass a span.
                Type[] types = [member.ReturnType, .. member.GetParameters().Select(p => p.ParameterType)];
                if (member.Name is not ("Dispose" or "get_IsInvalid") && !types.Any(type => type.IsByRefLike))
                {
                    object?[] arguments = [.. member.GetParameters().Select(Argument)];
                    Throws<ObjectDisposedException>(
                        () => member.Invoke(each, BindingFlags.DoNotWrapExceptions, null, arguments, null));
                    calls++;
                }
            }
        }
        True(calls > 50);

        T Disposed<T>() => disposed.OfType<T>().Single();
        Action[] others =
        [
            () => Disposed<Generator>().AppendTokens([1]),
            () => Disposed<Generator>().GetSequence(0),
            () => Disposed<Generator>().GetNextTokens(),
            () => Disposed<GeneratorParams>().SetInputIDs([1], 1, 1),
            () => Disposed<Tokenizer>().Decode([1]),
            () => Disposed<Tokenizer>().GetEosTokenIds(),
            () => Disposed<Tensor>().GetData<int>(),
            () => _ = Disposed<Sequences>()[0],
            () => new Tokenizer(Disposed<Model>()),
            () => Prompted().SetModelInput("x", Disposed<Tensor>()),
        ];
        Array.ForEach(others, action => Throws<ObjectDisposedException>(action));
    }

    public static void AnotherThreadDisposesARunningGenerator()
    {
        Generator generator = Prompted(maxLength: 1000);
        Task running = RunForEver(generator);
        generator.Dispose();
        Throws<ObjectDisposedException>(running, nameof(Generator));
    }

    public static void TheProcessEndsWhileAThreadGenerates()
    {
        True(!RunForEver(Prompted(maxLength: 1000)).IsCompleted);
        new OgaHandle().Dispose();
    }

    public static void ChatsLeaveTheThreadPoolFreeAndTheProcessEndsWhileTheyRun()
    {
        True(ThreadPool.SetMinThreads(1, 1) && ThreadPool.SetMaxThreads(1, 1));
        Task[] endless = [.. Enumerable.Range(0, 3).Select(_ => Rambler().SendAsync("Hi").ReadToEndAsync())];
        var chat = new Tokenmill.Chat(Fact<string>("counter"));
        Equal(chat.SendAsync("Hi").ReadToEndAsync().Result, "Un, 二, 🥉");
        True(!endless.Any(reading => reading.IsCompleted));
    }

    public static void ThreadsShareAModelAndATokenizer() => Parallel.For(0, 4, _ =>
    {
        using Generator generator = Prompted();
        Same<int>(Finish(generator), Continued);
        Same(TinyTokenizer.Encode(Text)[0], Prompt);
    });

    // On another thread, which is under way when this returns.
    private static Task RunForEver(Generator generator)
    {
        var begun = new TaskCompletionSource();
        Task running = Task.Run(() =>
        {
            while (true)
            {
                generator.GenerateNextToken();
                begun.TrySetResult();
                Finish(generator);
                generator.RewindTo(1);
            }
        });
        Task.WaitAny(begun.Task, running);
        return running;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static T Forgotten<T>(T owner, out WeakReference watch)
    {
        watch = new WeakReference(owner);
        return owner;
    }

    private static IDisposable[] OneOfEach()
    {
        var config = new Config(Folder);
        var model = new Model(config);
        var tokenizer = new Tokenizer(model);
        GeneratorParams parameters = Params(model);
        var tensor = new Tensor(new int[1], [1], ElementType.int32);
        parameters.SetModelInput("custom_input", tensor);
        var generator = new Generator(model, parameters);
        Sequences sequences = tokenizer.Encode(Text);
        generator.AppendTokenSequences(sequences);
        return new IDisposable[]
        {
            new OgaHandle(), config, model, tokenizer, tokenizer.CreateStream(), parameters, tensor, generator,
            sequences, new NamedTensors(), new Adapters(model), new Tokenmill.Chat(model),
        };
    }
}
