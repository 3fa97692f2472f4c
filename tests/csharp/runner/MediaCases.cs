static class MediaCases
{
    private static readonly Lazy<Model> s_model = new(() => new Model(Media.folder));

    public static MediaFacts Media => Fact<MediaFacts>("media");
    public static Model MediaModel => s_model.Value;

    public static void EachCallGivesGenAIsTokens()
    {
        using var processor = new MultiModalProcessor(model: MediaModel);
        using var images = Images.Load(imagePaths: [Media.image]);
        using var audios = Audios.Load(audioPaths: [Media.audio]);
        var prompts = Media.prompts;
        Answers("image", processor.ProcessImages(prompt: prompts["image"], images: images));
        Answers("image", processor.ProcessImages(prompts: [prompts["image"]], images: images));
        Answers("audio", processor.ProcessAudios(prompt: prompts["audio"], audios: audios));
        Answers("audio", processor.ProcessAudios(prompts: [prompts["audio"]], audios: audios));
        Answers("both", processor.ProcessImagesAndAudios(prompts: [prompts["both"]], images: images, audios: audios));
    }

    public static void TensorsOutliveWhatTheyWereMadeFrom()
    {
        byte[] image = File.ReadAllBytes(Media.image), audio = File.ReadAllBytes(Media.audio);
        var images = Images.Load(imageBytesData: image);
        var audios = Audios.Load(audioBytesData: audio);
        Array.Clear(image);
        Array.Clear(audio);
        var processor = new MultiModalProcessor(MediaModel);
        NamedTensors tensors = processor.ProcessImagesAndAudios(Media.prompts["both"], images, audios);
        images.Dispose();
        audios.Dispose();
        Throws<ObjectDisposedException>(() => processor.ProcessImages(Media.prompts["image"], images));
        processor.Dispose();
        Collect();
        Answers("both", tensors);
    }

    public static void TheParamsTakeInputsAndTheProcessorDecodes()
    {
        Answer expected = Media.answers["image"];
        using var processor = new MultiModalProcessor(MediaModel);
        using GeneratorParams parameters = Params(MediaModel, expected.tokens.Length);
        using (var images = Images.Load([Media.image]))
        using (NamedTensors tensors = processor.ProcessImages(Media.prompts["image"], images))
        {
            parameters.SetInputs(tensors);
        }
        using var generator = new Generator(MediaModel, parameters);
        using TokenizerStream stream = processor.CreateStream();
        var tokens = new List<int>();
        while (!generator.IsDone())
        {
            generator.ComputeLogits();
            generator.GenerateNextToken();
            tokens.Add(generator.GetSequence(0)[^1]);
        }
        Equal(string.Concat(tokens.Select(stream.Decode)), expected.text);
        Equal(processor.Decode(sequence: tokens.ToArray()), expected.text);
    }

    public static void BadMediaIsNamed()
    {
        Fails(() => Images.Load([Media.audio]), $"{Media.audio}: its format is WAV");
        Fails(() => Audios.Load(File.ReadAllBytes(Media.audio)[..999]), "the WAV file is cut off");
        Fails(() => Images.Load(Array.Empty<byte>()), "it is empty");
        Throws<ArgumentNullException>(() => Audios.Load((string[])null!), "audioPaths");
        Fails(() => new MultiModalProcessor(TinyModel), "llama");
        using var processor = new MultiModalProcessor(MediaModel);
        Fails(() => processor.ProcessImages(Media.prompts["image"], null), "tag");
    }

    private static void Answers(string kind, NamedTensors tensors)
    {
        int[] expected = Media.answers[kind].tokens;
        using var generator = new Generator(MediaModel, Params(MediaModel, expected.Length));
        using (tensors)
        {
            generator.SetInputs(tensors);
        }
        Same<int>(Finish(generator), expected);
    }
}

// As support/media_answers.py has them.
record Answer(int[] tokens, string text);

record MediaFacts(
    string folder, string image, string audio, Dictionary<string, string> prompts, Dictionary<string, Answer> answers);
