using System.Runtime.InteropServices;

namespace Microsoft.ML.OnnxRuntimeGenAI;

/// <summary>What a generator's speculation had done when <see cref="Generator.GetSpeculativeStats"/> was called.</summary>
public sealed class SpeculativeStats : SafeHandle
{
    internal SpeculativeStats(IntPtr made)
        : base(IntPtr.Zero, ownsHandle: true) => SetHandle(made);

    /// <inheritdoc/>
    public override bool IsInvalid => handle == IntPtr.Zero;

    /// <summary>Gets a count, such as <c>draft_tokens_accepted</c>.</summary>
    public ulong GetCount(string name) => Checked(OgaSpeculativeStatsGetCount(this, name, out ulong value), value);

    /// <summary>Gets a time or a ratio, such as <c>acceptance_rate</c>.</summary>
    public double GetNumber(string name) => Checked(OgaSpeculativeStatsGetNumber(this, name, out double value), value);

    /// <summary>Gets a flag, such as <c>formula_supported</c>.</summary>
    public bool GetBool(string name) => Checked(OgaSpeculativeStatsGetBool(this, name, out bool value), value);

    /// <inheritdoc/>
    protected override bool ReleaseHandle()
    {
        OgaDestroySpeculativeStats(handle);
        return true;
    }
}
