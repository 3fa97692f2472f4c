using System.Runtime.InteropServices;

namespace Microsoft.ML.OnnxRuntimeGenAI;

/// <summary>Rows of tokens, of any lengths.</summary>
public class Sequences : IDisposable
{
    // The rows are managed, so the span in `tokenizer.Encode(text)[0]` outlives its owner.
    private readonly List<int>[] _rows;
    private bool _disposed;

    internal unsafe Sequences(NativeHandle native)
    {
        using var lease = native.Hold();
        _rows = new List<int>[OgaSequencesCount(native)];
        for (nuint row = 0; row < (nuint)_rows.Length; row++)
        {
            int length = checked((int)OgaSequencesGetSequenceCount(native, row));
            _rows[row] = [];
            _rows[row].AddRange(new ReadOnlySpan<int>(OgaSequencesGetSequenceData(native, row), length));
        }
    }

    /// <summary>The number of rows.</summary>
    public ulong NumSequences => (ulong)Rows.Length;

    private List<int>[] Rows
    {
        get
        {
            ObjectDisposedException.ThrowIf(_disposed, this);
            return _rows;
        }
    }

    /// <summary>The tokens of a row.</summary>
    /// <exception cref="ArgumentOutOfRangeException">There is no such row.</exception>
    public ReadOnlySpan<int> this[ulong sequenceIndex] => CollectionsMarshal.AsSpan(Row(sequenceIndex));

    /// <summary>Adds a token to the end of a row.</summary>
    /// <exception cref="ArgumentOutOfRangeException">There is no such row.</exception>
    public void Append(int token, ulong sequenceIndex) => Row(sequenceIndex).Add(token);

    /// <summary>Ends the object's use. It holds no native memory, so this may be left out.</summary>
    public void Dispose()
    {
        Dispose(disposing: true);
        GC.SuppressFinalize(this);
    }

    internal static NativeHandle NewNative() =>
        NativeHandle.Own(OgaCreateSequences(out IntPtr made), made, OgaDestroySequences);

    internal static NativeHandle ToNative(Sequences sequences)
    {
        ArgumentNullException.ThrowIfNull(sequences);
        List<int>[] rows = sequences.Rows;
        NativeHandle native = NewNative();
        foreach (List<int> row in rows)
        {
            Check(OgaAppendTokenSequence(CollectionsMarshal.AsSpan(row), (nuint)row.Count, native));
        }
        return native;
    }

    /// <summary>Ends the object's use. An override must call this.</summary>
    /// <param name="disposing">False when a finalizer calls.</param>
    protected virtual void Dispose(bool disposing) => _disposed = true;

    private List<int> Row(ulong sequenceIndex)
    {
        ArgumentOutOfRangeException.ThrowIfGreaterThanOrEqual(sequenceIndex, NumSequences);
        return _rows[sequenceIndex];
    }
}
