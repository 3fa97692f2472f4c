namespace Microsoft.ML.OnnxRuntimeGenAI;

/// <summary>A loaded language model. Threads may share it.</summary>
public class Model : NativeObject
{
    /// <summary>Loads a model.</summary>
    /// <param name="modelPath">A GenAI folder, a Hugging Face checkpoint, or a name in the hub cache.</param>
    public Model(string modelPath)
        : base(NativeHandle.Own(OgaCreateModel(modelPath, out IntPtr made), made, OgaDestroyModel))
    {
    }

    /// <summary>Loads a model, with its own copy of a configuration.</summary>
    public Model(Config config)
        : base(NativeHandle.Own(OgaCreateModelFromConfig(HandleOf(config), out IntPtr made), made, OgaDestroyModel))
    {
    }

    /// <summary>Gets the model's type, such as <c>llama</c>.</summary>
    public string GetModelType() => Checked(OgaModelGetType(Handle, out string type), type);

    /// <summary>Gets the kind of device that runs the model, such as <c>CPU</c>.</summary>
    public string GetDeviceType() => Checked(OgaModelGetDeviceType(Handle, out string type), type);

    /// <summary>Generates to the end, from the prompt that the parameters hold.</summary>
    /// <returns>The batch size times <c>num_return_sequences</c> rows, each with its prompt.</returns>
    public Sequences Generate(GeneratorParams generatorParams)
    {
        using var rows = NativeHandle.Own(
            OgaGenerate(Handle, HandleOf(generatorParams), out IntPtr made), made, OgaDestroySequences);
        return new Sequences(rows);
    }
}
