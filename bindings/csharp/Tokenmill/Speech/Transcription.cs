using System.Text;

namespace Tokenmill;

/// <summary>A stretch of speech.</summary>
/// <param name="Start">From the start of the recording.</param>
/// <param name="End">From the start of the recording.</param>
/// <param name="Text">It keeps its leading space, so that segments join into the whole text.</param>
public readonly record struct Segment(TimeSpan Start, TimeSpan End, string Text);

/// <summary>One recording, which is transcribed as its segments are read.</summary>
/// <remarks>
/// The model runs on a background thread, and any thread may read the properties meanwhile. A cancelled
/// token ends the transcription, with <see cref="OperationCanceledException"/>.
/// </remarks>
public sealed class Transcription : NativeObject, IAsyncEnumerable<Segment>
{
    private readonly CancellationTokenSource _disposal = new();
    private readonly ModelThread _thread = new();

    internal Transcription(IntPtr result, IntPtr made)
        : base(NativeHandle.Own(result, made, TokenmillDestroyTranscription))
    {
    }

    /// <summary>The code of the spoken language, or null until it is known.</summary>
    public unsafe string? Language
    {
        get
        {
            using var lease = Handle.Hold();
            return NativeText.Copy(TokenmillTranscriptionGetLanguage(Handle)) is { Length: > 0 } code ? code : null;
        }
    }

    /// <summary>How much of the recording is done.</summary>
    public TimeSpan Position => Time(TokenmillTranscriptionGetPosition(Handle));

    /// <summary>Its length, exact at the end. Until then it is the header's, or zero if that has none.</summary>
    public TimeSpan Duration => Time(TokenmillTranscriptionGetDuration(Handle));

    /// <summary>Reads the segments that are left.</summary>
    public async IAsyncEnumerator<Segment> GetAsyncEnumerator(CancellationToken cancellationToken = default)
    {
        while (await NextAsync(cancellationToken).ConfigureAwait(false) is Segment segment)
        {
            yield return segment;
        }
        cancellationToken.ThrowIfCancellationRequested();
        ThrowIfDisposed();
    }

    /// <summary>Reads the segments that are left, and gives their text.</summary>
    public async Task<string> ReadToEndAsync(CancellationToken cancellationToken = default)
    {
        var text = new StringBuilder();
        await foreach (Segment segment in this.WithCancellation(cancellationToken).ConfigureAwait(false))
        {
            text.Append(segment.Text);
        }
        return text.ToString().Trim();
    }

    /// <inheritdoc/>
    protected override void Dispose(bool disposing)
    {
        base.Dispose(disposing);
        _disposal.Cancel();
    }

    // TimeSpan.FromSeconds rounds down, and would make 0.58 into 0.5799999.
    private static TimeSpan Time(double seconds) => new((long)Math.Round(seconds * TimeSpan.TicksPerSecond));

    private async Task<Segment?> NextAsync(CancellationToken cancellationToken)
    {
        using var any = CancellationTokenSource.CreateLinkedTokenSource(cancellationToken, _disposal.Token);
        await _thread;
        try
        {
            return Next(any.Token);
        }
        finally
        {
            // To the thread pool, so that the caller's code never runs on the model's thread.
            await Task.CompletedTask.ConfigureAwait(ConfigureAwaitOptions.ForceYielding);
        }
    }

    private unsafe Segment? Next(CancellationToken cancellationToken)
    {
        NativeHandle transcription = Handle;
        using var lease = transcription.Hold();
        using var registration = cancellationToken.UnsafeRegister(
            static handle => TokenmillTranscriptionCancel((NativeHandle)handle!), transcription);
        Check(TokenmillTranscriptionNext(transcription, out IntPtr lent));
        return lent == IntPtr.Zero ? null : new Segment(
            Time(TokenmillSegmentGetStart(lent)),
            Time(TokenmillSegmentGetEnd(lent)),
            NativeText.Copy(TokenmillSegmentGetText(lent)));
    }
}
