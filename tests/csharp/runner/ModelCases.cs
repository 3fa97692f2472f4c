static class ModelCases
{
    public static void TheAssemblyHasGenAIsNameAndVersion()
    {
        var name = typeof(Model).Assembly.GetName();
        Equal((name.Name, name.Version), ("Microsoft.ML.OnnxRuntimeGenAI", new Version(0, 18, 0, 0)));
    }

    public static void OurOwnTypesStayOutOfGenAIsNamespace()
    {
        var theirs = typeof(Model).Assembly.ExportedTypes.Where(type => type.Namespace == typeof(Model).Namespace);
        Equal(
            string.Join(' ', theirs.Select(type => type.Name).Order(StringComparer.Ordinal)),
            "Adapters Audios Config ElementType Generator GeneratorParams Images Model MultiModalProcessor " +
            "NamedTensors OgaHandle OnnxRuntimeGenAIException Result Sequences SpeculativeStats Tensor Tokenizer " +
            "TokenizerStream Utils");
    }

    public static void AModelNamesItsTypeAndDevice() =>
        Equal((TinyModel.GetModelType(), TinyModel.GetDeviceType()), ("llama", "CPU"));

    public static void AMissingFolderIsNamed()
    {
        string missing = Path.Combine(Folder, "não 有 🙈");
        Fails(() => new Model(modelPath: missing), missing);
        Fails(() => new Config(modelPath: missing), missing);
        Fails(() => new Config(configPath: missing), missing);
        Fails(() => new Tokenizer(missing), missing);
    }

    public static void AnOverlayReachesTheModel()
    {
        using var config = new Config(Folder);
        config.Overlay(json: """{"search": {"max_length": 77}}""");
        Fails(() => config.Overlay("""{"search": {"lenght": 1}}"""), "lenght");
        using var model = new Model(config: config);
        Equal(new GeneratorParams(model).GetSearchNumber("max_length"), 77);
    }

    public static void ProvidersAreAddedAndClearedUnderEitherSpelling()
    {
        Action<Config>[] additions =
        [
            config => config.AppendProvider(provider: "abacus"),
            config => config.SetProviderOption("abacus", "beads", "9"),
            config => config.SetProviderOption(provider: "abacus", option: "beads", value: "9"),
            config => config.SetProviderOption(provider: "abacus", name: "beads", value: "9"),
        ];
        foreach (Action<Config> add in additions)
        {
            using var config = new Config(Folder);
            add(config);
            Fails(() => new Model(config), "abacus");
            config.ClearProviders();
            using var model = new Model(config);
            Equal(model.GetDeviceType(), "CPU");
        }
    }

    public static void DeviceFiltersAreCheckedAndAddNoProvider()
    {
        using var config = new Config(Folder);
        config.SetDecoderProviderOptionsHardwareDeviceType(provider: "abacus", hardware_device_type: "NPU");
        config.SetDecoderProviderOptionsHardwareDeviceId(provider: "abacus", hardware_device_id: uint.MaxValue);
        config.SetDecoderProviderOptionsHardwareVendorId(provider: "abacus", hardware_vendor_id: 1);
        config.ClearDecoderProviderOptionsHardwareDeviceType("abacus");
        config.ClearDecoderProviderOptionsHardwareDeviceId("abacus");
        config.ClearDecoderProviderOptionsHardwareVendorId("abacus");
        Fails(() => config.SetDecoderProviderOptionsHardwareDeviceType("abacus", "TPU"), "TPU");
        using var model = new Model(config);
        Equal(model.GetDeviceType(), "CPU");
    }

    public static void SearchOptionsAreReadBack()
    {
        using var parameters = new GeneratorParams(model: TinyModel);
        parameters.SetSearchOption(searchOption: "temperature", value: 0.25);
        Equal(parameters.GetSearchNumber(searchOption: "temperature"), 0.25);
        foreach (bool value in new[] { true, false })
        {
            parameters.SetSearchOption(searchOption: "do_sample", value: value);
            Equal(parameters.GetSearchBool(searchOption: "do_sample"), value);
        }
        Fails(() => parameters.SetSearchOption("température", 1), "température");
        Fails(() => parameters.GetSearchBool("top_k"), "top_k");
    }

    public static void TheLogGoesToAFile()
    {
        string file = Path.Combine(Fact<string>("scratch"), "journal é.txt");
        Utils.SetLogString(name: "filename", value: file);
        Utils.SetLogBool(name: "append_next_tokens", value: true);
        Utils.SetLogBool("enabled", true);
        Prompted().Dispose();
        Utils.SetLogBool("enabled", false);
        Utils.SetLogString("filename", null);
        True(File.ReadAllText(file).Contains($"{Prompt[0]} {Prompt[1]}"));
        Fails(() => Utils.SetLogBool("chatter", true), "chatter");
    }

    public static void GpuCallsFailUnderEitherSpelling()
    {
        Utils.EnableTelemetryEvents();
        Utils.DisableTelemetryEvents();
        Fails(() => Utils.SetCurrentGpuDeviceId(1001), "CUDA");
        Fails(() => Utils.SetCurrentGpuDeviceId(device_id: 1002), "CUDA");
        Fails(() => Utils.SetCurrentGpuDeviceId(deviceId: 1003), "CUDA");
        Fails(() => Utils.GetCurrentGpuDeviceId(), "CUDA");
    }

    public static void AResultSucceedsWhenItHasNoError()
    {
        True(Result.FromError(null) is { Success: true, Error: null });
        True(Result.FromError("why") is { Success: false, Error: "why" });
    }

    public static void ANullObjectIsNamed()
    {
        using Generator generator = Prompted();
        Throws<ArgumentNullException>(() => new Generator(TinyModel, null!), "generatorParams");
        Throws<ArgumentNullException>(() => new Adapters(null!), "model");
        Throws<ArgumentNullException>(() => generator.AppendTokenSequences(null!), "sequences");
        Throws<ArgumentNullException>(() => generator.SetModelInput("x", null!), "value");
        Throws<ArgumentNullException>(() => generator.SetActiveAdapter(null!, "x"), "adapters");
    }
}
