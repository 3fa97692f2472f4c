namespace Microsoft.ML.OnnxRuntimeGenAI;

/// <summary>
/// Turns prompts, images and audio into the tensors for <see cref="Generator.SetInputs"/>. Threads may share it.
/// </summary>
public class MultiModalProcessor : NativeObject
{
    /// <summary>Makes a model's processor. It fails for a model that takes only text.</summary>
    public MultiModalProcessor(Model model)
        : base(NativeHandle.Own(
            OgaCreateMultiModalProcessor(HandleOf(model), out IntPtr made), made, OgaDestroyMultiModalProcessor))
    {
    }

    /// <summary>Processes a prompt that has the model's tag for each image.</summary>
    public NamedTensors ProcessImages(string prompt, Images? images) => ProcessImagesAndAudios(prompt, images, null);

    /// <summary>Processes a batch of prompts and their images.</summary>
    public NamedTensors ProcessImages(string[] prompts, Images? images) =>
        ProcessImagesAndAudios(prompts, images, null);

    /// <summary>Processes a prompt and its audio.</summary>
    public NamedTensors ProcessAudios(string prompt, Audios? audios) => ProcessImagesAndAudios(prompt, null, audios);

    /// <summary>Processes a batch of prompts and their audio.</summary>
    public NamedTensors ProcessAudios(string[] prompts, Audios? audios) =>
        ProcessImagesAndAudios(prompts, null, audios);

    /// <summary>Processes a prompt that has the model's tag for each file.</summary>
    public NamedTensors ProcessImagesAndAudios(string prompt, Images? images, Audios? audios) =>
        new(
            OgaProcessorProcessImagesAndAudios(Handle, prompt, OrNull(images), OrNull(audios), out IntPtr made),
            made);

    /// <summary>Processes a batch of prompts and their files.</summary>
    public NamedTensors ProcessImagesAndAudios(string[] prompts, Images? images, Audios? audios)
    {
        using NativeHandle texts = NewStringArray(prompts);
        return new(
            OgaProcessorProcessImagesAndAudiosAndPrompts(
                Handle, texts, OrNull(images), OrNull(audios), out IntPtr made),
            made);
    }

    /// <summary>Decodes tokens. To decode them one by one, use <see cref="CreateStream"/>.</summary>
    public string Decode(ReadOnlySpan<int> sequence) =>
        Checked(OgaProcessorDecode(Handle, sequence, (nuint)sequence.Length, out string text), text);

    /// <summary>Makes a decoder for tokens that arrive one by one.</summary>
    public TokenizerStream CreateStream() =>
        new(NativeHandle.Own(
            OgaCreateTokenizerStreamFromProcessor(Handle, out IntPtr made), made, OgaDestroyTokenizerStream));

    private static NativeHandle OrNull(NativeObject? media) => media?.Handle ?? NativeHandle.Null;
}
