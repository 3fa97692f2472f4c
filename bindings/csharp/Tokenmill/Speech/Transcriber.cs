using System.Text.Json.Nodes;
using Microsoft.ML.OnnxRuntimeGenAI;

namespace Tokenmill;

/// <summary>A Whisper model that takes recordings of any length. Threads may share it.</summary>
/// <example><code>
/// using var transcriber = new Transcriber("openai/whisper-base");
/// using var transcription = transcriber.Transcribe("talk.mp3");
/// await foreach (Segment segment in transcription)
///     Console.WriteLine(segment.Text);
/// </code></example>
public sealed class Transcriber : NativeObject
{
    /// <summary>Loads a model.</summary>
    /// <param name="model">A GenAI folder, a Hugging Face checkpoint, or a name in the hub cache.</param>
    public Transcriber(string model)
        : base(Open(model))
    {
    }

    /// <summary>Uses a model that is loaded, and which may be disposed first.</summary>
    public Transcriber(Model model)
        : base(Create(model))
    {
    }

    /// <summary>Begins on a WAV, FLAC, MP3 or Ogg file. The model runs as the result is read.</summary>
    public Transcription Transcribe(string path, TranscriptionOptions? options = null) =>
        new(TokenmillTranscribeFile(Handle, path, ToJson(options), out IntPtr made), made);

    /// <summary>Begins on such a file's bytes, which it copies.</summary>
    public Transcription Transcribe(ReadOnlySpan<byte> file, TranscriptionOptions? options = null) =>
        new(TokenmillTranscribeBytes(Handle, file, (nuint)file.Length, ToJson(options), out IntPtr made), made);

    private static NativeHandle Open(string path)
    {
        using var model = new Model(path);
        return Create(model);
    }

    private static NativeHandle Create(Model model) =>
        NativeHandle.Own(TokenmillCreateTranscriber(HandleOf(model), out IntPtr made), made, TokenmillDestroyTranscriber);

    private static string ToJson(TranscriptionOptions? options) => new JsonObject
    {
        ["language"] = options?.Language,
        ["translate"] = options?.Translate,
        ["prompt"] = options?.Prompt,
        ["beams"] = options?.Beams,
    }.ToJsonString();
}

/// <summary>The options of a transcription.</summary>
public sealed record TranscriptionOptions
{
    /// <summary>What is spoken, as a code such as "en". By default, that of the first speech.</summary>
    public string? Language { get; init; }

    /// <summary>Writes English, whatever is spoken.</summary>
    public bool Translate { get; init; }

    /// <summary>Read as if it had just been said, to suggest spellings and style.</summary>
    public string? Prompt { get; init; }

    /// <summary>From 1, which is greedy, to 32.</summary>
    public int Beams { get; init; } = 1;
}
