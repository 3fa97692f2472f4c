static class GeneratorCases
{
    public static void TheLoopGivesGenAIsTokens()
    {
        using var generator = new Generator(model: TinyModel, generatorParams: Params());
        Equal(generator.GetSequence(0).Length, 0);
        generator.AppendTokenSequences(sequences: TinyTokenizer.Encode(Text));
        List<int> tokens = [.. Prompt];
        while (!generator.IsDone())
        {
            generator.GenerateNextToken();
            tokens.AddRange(generator.GetNextTokens());
        }
        Same<int>(tokens.ToArray(), Continued);
        Same(generator.GetSequence(index: 0), Continued);
        Equal(generator.TokenCount(), (ulong)Continued.Length);
        Throws<ArgumentOutOfRangeException>(() => generator.GetSequence(1), "index");
        Fails(generator.GenerateNextToken, "max_length");
    }

    public static void GuidanceDecidesTheText()
    {
        using GeneratorParams options = Params();
        options.SetGuidance(type: "regex", data: "Oui|Non", enableFFTokens: true);
        using var generator = new Generator(TinyModel, options);
        generator.AppendTokens(Prompt);
        while (!generator.IsDone())
        {
            generator.GenerateNextToken();
        }
        True(TinyTokenizer.Decode(generator.GetSequence(0)[Prompt.Length..]) is "Oui" or "Non");
    }

    public static void SpeculationGivesTheSameTokens()
    {
        using GeneratorParams options = Params();
        options.SetSpeculativeNumber(name: "ngram_size", value: 2);
        options.SetSpeculativeBool(name: "cooldown", value: true);
        Equal(options.GetSpeculativeNumber("ngram_size"), 2.0);
        True(options.GetSpeculativeBool("cooldown"));
        using var generator = new Generator(TinyModel, options);
        generator.AppendTokens(Prompt);
        while (!generator.IsDone())
        {
            generator.GenerateNextToken();
        }
        Same(generator.GetSequence(0), Continued);
        using SpeculativeStats stats = generator.GetSpeculativeStats();
        ulong lookups = stats.GetCount("ngram_lookup_hits") + stats.GetCount("ngram_lookup_misses");
        Equal(lookups, (ulong)(Continued.Length - Prompt.Length - 1));
        True(stats.GetNumber("target_baseline_ms_per_token") > 0);
        Equal(stats.GetBool("formula_supported"), stats.GetCount("rounds") > 0);
        Fails(() => stats.GetCount("laps"), "laps");
    }

    public static void TheLoopAllocatesOnlyItsStrings()
    {
        using Generator generator = Prompted(maxLength: 300);
        using TokenizerStream stream = TinyTokenizer.CreateStream();
        string Step()
        {
            generator.ComputeLogits();
            generator.GenerateNextToken();
            int token = generator.GetNextTokens()[0];
            True(generator.GetSequence(0)[(int)generator.TokenCount() - 1] == token);
            True(!TinyTokenizer.GetEosTokenIds().Contains(token) && !generator.IsDone());
            return stream.Decode(token);
        }
        static long Allocated(string[] into, Func<int, string> make)
        {
            long before = GC.GetAllocatedBytesForCurrentThread();
            for (int i = 0; i < into.Length; i++)
            {
                into[i] = make(i);
            }
            return GC.GetAllocatedBytesForCurrentThread() - before;
        }

        Step();
        string[] pieces = new string[100];
        long inLoop = Allocated(pieces, _ => Step());
        long inStrings = Allocated(pieces, i => new string(pieces[i].AsSpan()));
        True(inStrings > 0);
        Equal(inLoop, inStrings);
    }

    public static void ASequenceOutgrowsItsFirstCopy()
    {
        using var model = new Model(Fact<string>("toy"));
        using var generator = new Generator(model, new GeneratorParams(model));
        generator.SetModelInput("steering", new Tensor(Fact<float[]>("steering"), [1, 1, 32], ElementType.float32));
        generator.SetModelInput("order", new Tensor(Fact<long[]>("order"), [32], ElementType.int64));
        generator.AppendTokens([5, 6]);
        ReadOnlySpan<int> early = generator.GetSequence(0);
        int[] more = [.. Enumerable.Range(0, 4100).Select(i => 1 + i % 60)];
        generator.AppendTokens(more);
        Same(generator.GetSequence(0), [5, 6, .. more]);
        Same(early, [5, 6]);
    }

    public static void EachRowOfABatchHasItsOwnSpan()
    {
        using GeneratorParams parameters = Params();
        parameters.SetSearchOption("batch_size", 2);
        using var generator = new Generator(TinyModel, parameters);
        generator.AppendTokenSequences(TinyTokenizer.EncodeBatch(["Hello", Text]));
        Finish(generator);
        ReadOnlySpan<int> first = generator.GetSequence(0), second = generator.GetSequence(1);
        Same(first[..2], [Fact<int>("hello"), TinyTokenizer.GetPadTokenId()]);
        Same(second, Continued);
        Same(generator.GetNextTokens(), [first[^1], second[^1]]);
    }

    public static void ARewindGivesTheSameTextAgain()
    {
        using Generator generator = Prompted();
        Finish(generator);
        generator.RewindTo(newLength: 2);
        Same(generator.GetSequence(0), Prompt[..2]);
        generator.AppendTokens(inputIDs: Prompt.AsSpan(2));
        Same<int>(Finish(generator), Continued);
    }

    public static void ATerminatedSessionThrowsUntilItResumes()
    {
        using Generator generator = Prompted();
        generator.SetRuntimeOption(key: "terminate_session", value: "1");
        Fails(() => Finish(generator), "terminated");
        generator.SetRuntimeOption("terminate_session", "0");
        Same<int>(Finish(generator), Continued);
    }

    public static void BadTokensAreRefused()
    {
        using Generator generator = Prompted();
        Fails(() => generator.AppendTokens([123456]), "123456");
        Fails(() => generator.AppendTokenSequences(TinyTokenizer.Encode("")), "token");
        Same<int>(Finish(generator), Continued);
    }

    public static void EditedLogitsDecideTheToken()
    {
        using Generator generator = Prompted();
        using Tensor logits = generator.GetLogits();
        Close(logits.GetData<float>()[..64], Fact<float[]>("logits"));
        ((float[])logits.Data)[1234] = 1000;
        generator.SetLogits(logits);
        generator.GenerateNextToken();
        Same(generator.GetNextTokens(), [1234]);
    }

    public static void TheOlderFlowGeneratesInOneCall()
    {
        using GeneratorParams parameters = Params();
        parameters.TryGraphCaptureWithMaxBatchSize(maxBatchSize: 1);
        parameters.SetInputSequences(sequences: TinyTokenizer.Encode(Text));
        using Sequences rows = TinyModel.Generate(generatorParams: parameters);
        Same(rows[0], Continued);
        True(TinyTokenizer.DecodeBatch(rows) is [string text] && text.StartsWith(Text));
    }

    public static void TheOlderFlowStreamsFromTheSequencesEnd()
    {
        using GeneratorParams parameters = Params();
        parameters.SetInputIDs(inputIDs: Prompt, sequenceLength: (ulong)Prompt.Length, batchSize: 1);
        Collect();
        using var generator = new Generator(TinyModel, parameters);
        List<int> tokens = [.. Prompt];
        while (!generator.IsDone())
        {
            generator.ComputeLogits();
            generator.GenerateNextToken();
            tokens.Add(generator.GetSequence(0)[^1]);
        }
        Same<int>(tokens.ToArray(), Continued);
    }

    public static void NamedTensorsGiveTheOlderFlowItsPrompt()
    {
        using var inputs = new NamedTensors();
        inputs.Set("input_ids", new Tensor(Prompt, [1, Prompt.Length], ElementType.int32));
        Collect();
        using GeneratorParams parameters = Params();
        parameters.SetInputs(namedTensors: inputs);
        Same(TinyModel.Generate(parameters)[0], Continued);
        Fails(() => Prompted().SetInputs(namedTensors: inputs), "takes only tokens");
    }
}
