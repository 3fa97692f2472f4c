// What the fragments in GenAI's documentation do.
static class FragmentCases
{
    public static void AppendingTokensFromASpan()
    {
        using var generator = new Generator(TinyModel, Params());
        ReadOnlySpan<int> inputIDs = stackalloc int[] { 1, 2, 3, 4 };
        generator.AppendTokens(inputIDs);
        Same(generator.GetSequence(0), [1, 2, 3, 4]);
    }

    public static void AppendingAnEncodedText()
    {
        using var generator = new Generator(TinyModel, Params());
        var sequences = TinyTokenizer.Encode("Hello, world!");
        generator.AppendTokenSequences(sequences);
        Equal(TinyTokenizer.Decode(generator.GetSequence(0)), "Hello, world!");
    }

    public static void SettingAnInputThatTheModelLacksChangesNothing()
    {
        using var generator = new Generator(TinyModel, Params());
        using var tensor = new Tensor(data: new float[] { 1, 2 }, shape: [1, 2], elementType: ElementType.float32);
        generator.SetModelInput(name: "custom_input", value: tensor);
        generator.AppendTokens(Prompt);
        Same<int>(Finish(generator), Continued);
    }

    public static void SettingAProcessorsImagesAndAudios()
    {
        MediaFacts media = MediaCases.Media;
        Model model = MediaCases.MediaModel;
        int[] expected = media.answers["both"].tokens;
        using var processor = new MultiModalProcessor(model);
        using var images = Images.Load([media.image]);
        using var audios = Audios.Load([media.audio]);
        using var generator = new Generator(model, Params(model, expected.Length));
        using var namedTensors = processor.ProcessImagesAndAudios(media.prompts["both"], images, audios);
        generator.SetInputs(namedTensors);
        Same<int>(Finish(generator), expected);
    }

    public static void FetchingAnInputAndAnOutput()
    {
        using Generator generator = Prompted();
        using var input = generator.GetInput(inputName: "input_ids");
        Same(input.GetData<long>(), [.. Prompt.Select(id => (long)id)]);
        using var output = generator.GetOutput(outputName: "logits");
        Same<long>(output.Shape, [1, Prompt.Length, 49152]);
        Close(output.GetData<float>()[^49152..][..64], Fact<float[]>("logits"));
        Fails(() => generator.GetOutput("wisdom"), "wisdom");
    }
}
